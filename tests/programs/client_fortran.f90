! Uses every procedure of the module, with every kind of number.
program client_fortran
  use, intrinsic :: iso_fortran_env, only: int64
  use jobmeter
  implicit none
  character(40) :: padded = 'n_total{b="2",a="1"}'
  type(jobmeter_counter) :: counter, never_got
  type(jobmeter_gauge) :: gauge
  type(jobmeter_histogram) :: histogram

  counter = jobmeter_counter_get(padded, "Things")
  call jobmeter_counter_add(counter, 1)
  call jobmeter_counter_add(counter, 5000000000_int64)
  call jobmeter_counter_add(counter, 0.5)
  call jobmeter_counter_add(counter, 0.25d0)
  call jobmeter_counter_add(never_got, 1)

  gauge = jobmeter_gauge_get("level")
  call jobmeter_gauge_set(gauge, 1)
  call jobmeter_gauge_set(gauge, 8_int64)
  call jobmeter_gauge_set(gauge, 4.0)
  call jobmeter_gauge_set(gauge, 3d0)

  histogram = jobmeter_histogram_get("size", bounds=[1d0, 10d0])
  call jobmeter_histogram_observe(histogram, 1)
  call jobmeter_histogram_observe(histogram, 2_int64)
  call jobmeter_histogram_observe(histogram, 3.0)
  call jobmeter_histogram_observe(jobmeter_histogram_get("size"), 40d0)
end program
