// Counts the making and destruction of a static and a thread-local object.
#include <thread>

#include <jobmeter.h>

class Counted
{
    jobmeter_counter *counter = jobmeter_counter_get("n_total", nullptr);

  public:
    Counted()
    {
        jobmeter_counter_add(counter, 1);
    }

    ~Counted()
    {
        jobmeter_counter_add(counter, 10);
    }
};

static Counted for_the_process;

int main()
{
    std::thread([] { thread_local Counted for_the_thread; }).join();
}
