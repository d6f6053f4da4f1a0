/* A date as a spreadsheet saves it. One that names no zone is in this machine's. */
#ifndef JM_FORMATS_CELL_DATE_H
#define JM_FORMATS_CELL_DATE_H

#include <stdbool.h>

/* Unix seconds; both are NAN for what is no date. They differ only for 01/02/2024 and the like. */
struct jm_cell_date {
    double day_first, month_first;
};

/* The year first, a month's name, 14.05.2024, 14/05/2024 or 5/14/24; each maybe with a time. */
struct jm_cell_date jm_cell_date(const char *text);
bool jm_cell_is_date(const char *text);

/* Seconds from midnight, of 13:05:09 or 1:05:09.5 PM; else NAN. 13:05 may be minutes and seconds.
 */
double jm_cell_time_of_day(const char *text);

/* From the number that a spreadsheet keeps a date as: days since 30 December 1899. */
double jm_serial_date(double days);

#endif
