# libjobmeter, its header, its Fortran module and its pkg-config file.
