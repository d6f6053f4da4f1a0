/* Figures as people read them. Each gives "-" for a value that is not finite. */
#ifndef JM_FORMATS_UNITS_H
#define JM_FORMATS_UNITS_H

/* Returned by value, so that `jm_duration(x).text` can be an argument. */
struct jm_figure {
    char text[32];
};

struct jm_figure jm_duration(double seconds);  /* 12 ms, 0.45 s, 45.0 s, 3m20s, 35h00m */
struct jm_figure jm_bytes(double bytes);       /* 8 kB, 1.2 GB: powers of 1,000 */
struct jm_figure jm_energy(double joules);     /* 512 J, 3.1 kJ, 572 kWh */
struct jm_figure jm_amount(double value);      /* 40,000, 2.345, 1.2e+15 */
struct jm_figure jm_rough(double value);       /* 1.96, 0.05, 12.5, 1,024 */
struct jm_figure jm_percent(double share);     /* 0.9 is 90% */
struct jm_figure jm_date(double unix_seconds); /* 2026-01-31 14:05, in local time */

/* Jan 31 14:05 within half a year of `now`, else 2026-01-31. */
struct jm_figure jm_short_date(double unix_seconds, double now);

/* "s" unless `count` is 1. */
const char *jm_plural(double count);

#endif
