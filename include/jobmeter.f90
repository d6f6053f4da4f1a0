! libjobmeter for Fortran 2003 and later. Compile this file with your program, since a .mod file
! suits only the compiler that made it. jobmeter.h says what each procedure does.
module jobmeter
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_float, c_int, c_int32_t, &
                                         c_int64_t, c_null_char, c_null_ptr, c_ptr, c_size_t
  implicit none
  private

  public :: jobmeter_counter, jobmeter_counter_get, jobmeter_counter_add
  public :: jobmeter_gauge, jobmeter_gauge_get, jobmeter_gauge_set
  public :: jobmeter_histogram, jobmeter_histogram_get, jobmeter_histogram_observe
  public :: jobmeter_step, jobmeter_total_steps, jobmeter_begin, jobmeter_begin_load, jobmeter_end

  integer, parameter, public :: JOBMETER_JOB = 0, JOBMETER_ACCELERATOR_INIT = 1, &
                                JOBMETER_TRAINING_PREP = 2, JOBMETER_DATA_LOADING = 3, &
                                JOBMETER_CHECKPOINT_SAVE = 4, JOBMETER_CHECKPOINT_RESTORE = 5, &
                                JOBMETER_CUSTOM = 6

  type :: jobmeter_counter
    type(c_ptr) :: handle = c_null_ptr
  end type

  type :: jobmeter_gauge
    type(c_ptr) :: handle = c_null_ptr
  end type

  type :: jobmeter_histogram
    type(c_ptr) :: handle = c_null_ptr
  end type

  ! Each takes a real or an integer of 4 or 8 bytes.
  interface jobmeter_counter_add
    module procedure add_double, add_float, add_int32, add_int64
  end interface

  interface jobmeter_gauge_set
    module procedure set_double, set_float, set_int32, set_int64
  end interface

  interface jobmeter_histogram_observe
    module procedure observe_double, observe_float, observe_int32, observe_int64
  end interface

  ! Each takes an integer of 4 or 8 bytes, and ignores a negative one.
  interface jobmeter_step
    module procedure step_int32, step_int64
  end interface

  interface jobmeter_total_steps
    module procedure total_int32, total_int64
  end interface

  ! Written out: through an abstract interface, gfortran 12 drops `value` from all calls but one.
  interface
    type(c_ptr) function c_counter_get(name, help) bind(c, name="jobmeter_counter_get")
      import :: c_char, c_ptr
      character(kind=c_char), intent(in) :: name(*), help(*)
    end function

    type(c_ptr) function c_gauge_get(name, help) bind(c, name="jobmeter_gauge_get")
      import :: c_char, c_ptr
      character(kind=c_char), intent(in) :: name(*), help(*)
    end function

    type(c_ptr) function c_histogram_get(name, help) bind(c, name="jobmeter_histogram_get")
      import :: c_char, c_ptr
      character(kind=c_char), intent(in) :: name(*), help(*)
    end function

    subroutine c_add(handle, amount) bind(c, name="jobmeter_counter_add")
      import :: c_double, c_ptr
      type(c_ptr), value :: handle
      real(c_double), value :: amount
    end subroutine

    subroutine c_set(handle, amount) bind(c, name="jobmeter_gauge_set")
      import :: c_double, c_ptr
      type(c_ptr), value :: handle
      real(c_double), value :: amount
    end subroutine

    subroutine c_observe(handle, amount) bind(c, name="jobmeter_histogram_observe")
      import :: c_double, c_ptr
      type(c_ptr), value :: handle
      real(c_double), value :: amount
    end subroutine

    type(c_ptr) function c_histogram_get_with_bounds(name, help, bounds, count) &
      bind(c, name="jobmeter_histogram_get_with_bounds")
      import :: c_char, c_double, c_ptr, c_size_t
      character(kind=c_char), intent(in) :: name(*), help(*)
      real(c_double), intent(in) :: bounds(*)
      integer(c_size_t), value :: count
    end function

    subroutine c_step(number) bind(c, name="jobmeter_step")
      import :: c_int64_t
      integer(c_int64_t), value :: number
    end subroutine

    subroutine c_total_steps(number) bind(c, name="jobmeter_total_steps")
      import :: c_int64_t
      integer(c_int64_t), value :: number
    end subroutine

    subroutine c_begin(phase, label) bind(c, name="jobmeter_begin")
      import :: c_char, c_int
      integer(c_int), value :: phase
      character(kind=c_char), intent(in) :: label(*)
    end subroutine

    subroutine c_end(phase, label) bind(c, name="jobmeter_end")
      import :: c_char, c_int
      integer(c_int), value :: phase
      character(kind=c_char), intent(in) :: label(*)
    end subroutine

    subroutine c_begin_load(label, blocking) bind(c, name="jobmeter_begin_load")
      import :: c_char, c_int
      character(kind=c_char), intent(in) :: label(*)
      integer(c_int), value :: blocking
    end subroutine
  end interface

contains

  ! Not a function, whose length gfortran would keep in a variable that threads share.
  subroutine to_c(text, out)
    character(*), intent(in), optional :: text
    character(:, c_char), allocatable, intent(out) :: out
    if (present(text)) then
      out = text(:len_trim(text))//c_null_char
    else
      out = c_null_char
    end if
  end subroutine

  type(jobmeter_counter) function jobmeter_counter_get(name, help) result(counter)
    character(*), intent(in) :: name
    character(*), intent(in), optional :: help
    character(:, c_char), allocatable :: c_name, c_help
    call to_c(name, c_name)
    call to_c(help, c_help)
    counter%handle = c_counter_get(c_name, c_help)
  end function

  type(jobmeter_gauge) function jobmeter_gauge_get(name, help) result(gauge)
    character(*), intent(in) :: name
    character(*), intent(in), optional :: help
    character(:, c_char), allocatable :: c_name, c_help
    call to_c(name, c_name)
    call to_c(help, c_help)
    gauge%handle = c_gauge_get(c_name, c_help)
  end function

  type(jobmeter_histogram) function jobmeter_histogram_get(name, help, bounds) result(histogram)
    character(*), intent(in) :: name
    character(*), intent(in), optional :: help
    real(c_double), intent(in), optional :: bounds(:)
    character(:, c_char), allocatable :: c_name, c_help
    call to_c(name, c_name)
    call to_c(help, c_help)
    if (present(bounds)) then
      histogram%handle = c_histogram_get_with_bounds(c_name, c_help, bounds, &
                                                     size(bounds, kind=c_size_t))
    else
      histogram%handle = c_histogram_get(c_name, c_help)
    end if
  end function

  subroutine add_double(counter, amount)
    type(jobmeter_counter), intent(in) :: counter
    real(c_double), intent(in) :: amount
    call c_add(counter%handle, amount)
  end subroutine

  subroutine add_float(counter, amount)
    type(jobmeter_counter), intent(in) :: counter
    real(c_float), intent(in) :: amount
    call c_add(counter%handle, real(amount, c_double))
  end subroutine

  subroutine add_int32(counter, amount)
    type(jobmeter_counter), intent(in) :: counter
    integer(c_int32_t), intent(in) :: amount
    call c_add(counter%handle, real(amount, c_double))
  end subroutine

  subroutine add_int64(counter, amount)
    type(jobmeter_counter), intent(in) :: counter
    integer(c_int64_t), intent(in) :: amount
    call c_add(counter%handle, real(amount, c_double))
  end subroutine

  subroutine set_double(gauge, value)
    type(jobmeter_gauge), intent(in) :: gauge
    real(c_double), intent(in) :: value
    call c_set(gauge%handle, value)
  end subroutine

  subroutine set_float(gauge, value)
    type(jobmeter_gauge), intent(in) :: gauge
    real(c_float), intent(in) :: value
    call c_set(gauge%handle, real(value, c_double))
  end subroutine

  subroutine set_int32(gauge, value)
    type(jobmeter_gauge), intent(in) :: gauge
    integer(c_int32_t), intent(in) :: value
    call c_set(gauge%handle, real(value, c_double))
  end subroutine

  subroutine set_int64(gauge, value)
    type(jobmeter_gauge), intent(in) :: gauge
    integer(c_int64_t), intent(in) :: value
    call c_set(gauge%handle, real(value, c_double))
  end subroutine

  subroutine observe_double(histogram, value)
    type(jobmeter_histogram), intent(in) :: histogram
    real(c_double), intent(in) :: value
    call c_observe(histogram%handle, value)
  end subroutine

  subroutine observe_float(histogram, value)
    type(jobmeter_histogram), intent(in) :: histogram
    real(c_float), intent(in) :: value
    call c_observe(histogram%handle, real(value, c_double))
  end subroutine

  subroutine observe_int32(histogram, value)
    type(jobmeter_histogram), intent(in) :: histogram
    integer(c_int32_t), intent(in) :: value
    call c_observe(histogram%handle, real(value, c_double))
  end subroutine

  subroutine observe_int64(histogram, value)
    type(jobmeter_histogram), intent(in) :: histogram
    integer(c_int64_t), intent(in) :: value
    call c_observe(histogram%handle, real(value, c_double))
  end subroutine

  subroutine step_int32(number)
    integer(c_int32_t), intent(in) :: number
    if (number >= 0) call c_step(int(number, c_int64_t))
  end subroutine

  subroutine step_int64(number)
    integer(c_int64_t), intent(in) :: number
    if (number >= 0) call c_step(number)
  end subroutine

  subroutine total_int32(number)
    integer(c_int32_t), intent(in) :: number
    if (number >= 0) call c_total_steps(int(number, c_int64_t))
  end subroutine

  subroutine total_int64(number)
    integer(c_int64_t), intent(in) :: number
    if (number >= 0) call c_total_steps(number)
  end subroutine

  subroutine jobmeter_begin(phase, label)
    integer, intent(in) :: phase
    character(*), intent(in), optional :: label
    character(:, c_char), allocatable :: c_label
    call to_c(label, c_label)
    call c_begin(int(phase, c_int), c_label)
  end subroutine

  subroutine jobmeter_end(phase, label)
    integer, intent(in) :: phase
    character(*), intent(in), optional :: label
    character(:, c_char), allocatable :: c_label
    call to_c(label, c_label)
    call c_end(int(phase, c_int), c_label)
  end subroutine

  subroutine jobmeter_begin_load(label, blocking)
    character(*), intent(in), optional :: label
    logical, intent(in) :: blocking
    character(:, c_char), allocatable :: c_label
    call to_c(label, c_label)
    call c_begin_load(c_label, merge(1_c_int, 0_c_int, blocking))
  end subroutine

end module
