/* Numbers as people and spreadsheets write them: 1.5, 1,5, 1,5E+03, 1.234,5, 1,234.5, 1 234. */
#ifndef JM_FORMATS_TYPED_NUMBER_H
#define JM_FORMATS_TYPED_NUMBER_H

#include <stdbool.h>

struct jm_typed_number {
    double value;   /* May be NAN or infinite, if the text says so. */
    char mark;      /* The decimal mark that the text shows, or 0. */
    bool ambiguous; /* Like 1,234: `value` takes `mark` as decimal, and `grouped` as thousands. */
    double grouped;
};

/* False unless all of `text` is a number. */
bool jm_typed_number(const char *text, struct jm_typed_number *out);

#endif
