/* The least that a counter behind a library call can cost. */
void plain_add(double *total, double amount);

__attribute__((aligned(64))) void plain_add(double *total, double amount)
{
    *total += amount;
}
