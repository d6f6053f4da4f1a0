program events_fortran
  use, intrinsic :: iso_fortran_env, only: int64
  use jobmeter
  implicit none
  call jobmeter_total_steps(10)
  call jobmeter_step(1)
  call jobmeter_step(-1)
  call jobmeter_begin(JOBMETER_CUSTOM, "eval   ")
  call jobmeter_end(JOBMETER_CUSTOM, "eval")
  call jobmeter_begin_load(blocking=.false.)
  call jobmeter_end(JOBMETER_DATA_LOADING)
  call jobmeter_step(5000000000_int64)
end program
