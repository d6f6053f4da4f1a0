/* Quantiles of a weighted mixture of Student's t distributions. */
#ifndef JM_ANALYSIS_SCALING_MIXTURE_H
#define JM_ANALYSIS_SCALING_MIXTURE_H

#include <stddef.h>

struct jm_component {
    double weight, centre;
    double reach; /* From the centre to the 95% quantile. More than 0. */
};

/* The 95% quantile of t with so many degrees of freedom, which are 1 or more. */
double jm_student_95(double freedom);

double jm_mixture_quantile(const struct jm_component *components, size_t count, double share);

/* The logarithm to predict for a small relative error, given the 5% and 95% quantiles. */
double jm_mixture_estimate(const struct jm_component *components, size_t count, double low,
                           double high);

#endif
