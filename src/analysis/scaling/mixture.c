#include "analysis/scaling/mixture.h"

#include <math.h>

/* Each component has the shape of four degrees of freedom, whose distribution is algebraic. */
#define REACH_OF_FOUR 2.131847
#define MAX_STEPS 60

double jm_student_95(double freedom)
{
    /* A series in 1 / freedom, whose last term makes it exact for 1. It is within 1%. */
    double x = 1 / freedom;
    return 1.644854 + x * (1.523769 + x * (1.420203 + x * (0.983002 + x * x * 0.741924)));
}

double jm_mixture_quantile(const struct jm_component *components, size_t count, double share)
{
    double low = INFINITY, high = -INFINITY, total = 0, at = 0;
    double side = share > 0.5 ? 1 : share < 0.5 ? -1 : 0;
    for (size_t i = 0; i < count; i++) {
        low = fmin(low, components[i].centre - 2 * components[i].reach);
        high = fmax(high, components[i].centre + 2 * components[i].reach);
        total += components[i].weight;
        at += components[i].weight * (components[i].centre + side * components[i].reach);
    }
    at /= total;
    /* Newton's steps, or halving where one would leave the bracket. */
    for (int step = 0; step < MAX_STEPS; step++) {
        double below = 0, density = 0;
        for (size_t i = 0; i < count; i++) {
            double scale = REACH_OF_FOUR / components[i].reach;
            double t = (at - components[i].centre) * scale, root = 1 / sqrt(4 + t * t),
                   s = t * root;
            below += components[i].weight * (0.5 + s * (3 - s * s) / 4);
            density += components[i].weight * scale * 12 * root * root * root * root * root;
        }
        double excess = below - share * total, next = at - excess / density;
        if (fabs(excess) < 1e-4 * total)
            return next > low && next < high ? next : at;
        *(excess > 0 ? &high : &low) = at;
        at = next > low && next < high ? next : (low + high) / 2;
    }
    return at;
}

double jm_mixture_estimate(const struct jm_component *components, size_t count, double low,
                           double high)
{
    double total = 0, mean = 0, disagreement = 0, width = high - low;
    for (size_t i = 0; i < count; i++) {
        total += components[i].weight;
        mean += components[i].weight * components[i].centre;
    }
    mean /= total;
    for (size_t i = 0; i < count; i++) {
        double distance = components[i].centre - mean;
        disagreement += components[i].weight / total * distance * distance;
    }
    /* Twice too much is a larger relative error than half too little, so doubt pulls it down: by
     * about the variance while that is small. */
    double doubt =
        0.5 * disagreement / (1 + sqrt(disagreement)) + 0.08 * width * width / (1 + width / 3);
    return fmin(fmax(mean - doubt, low), high);
}
