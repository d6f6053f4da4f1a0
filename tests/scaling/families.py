"""Made-up scaling studies, seeded. A study is {callpath: {point: [repeats]}}."""

import itertools
import json
import math
import random

GRIDS = [
    (2, 4, 8, 16, 32),
    (1, 2, 4, 8, 16, 32),
    (32, 64, 128, 256, 512),
    (4, 8, 16, 32, 64, 128, 256),
    (8, 27, 64, 125, 216),
    (10, 20, 30, 40, 50, 60),
]


def spread(rng, low, high):
    return math.exp(rng.uniform(math.log(low), math.log(high)))


# Each family draws a law of x. `first` and `last` are the ends of the measured range.


def normal_form(rng, first, last):
    """One of Extra-P's own terms, and a constant."""
    power = rng.choice([0, 0, 1 / 4, 1 / 3, 1 / 2, 2 / 3, 3 / 4, 1, 1, 5 / 4, 4 / 3, 3 / 2, 2, 3])
    logs = rng.choice([0, 0, 1, 2] if power else [1, 2])
    fixed = spread(rng, 0.002, 0.5) * last**power * math.log2(last) ** logs
    return lambda x: fixed + x**power * math.log2(x) ** logs


def falling(rng, first, last):
    power, serial = rng.choice([1, 1, rng.uniform(0.6, 1.05)]), spread(rng, 0.02, 2)
    return lambda x: serial + (last / x) ** power


def superlinear(rng, first, last):
    """It falls ever faster, as more of the problem fits into the caches."""
    gain, serial = spread(rng, 0.2, 1.5), spread(rng, 0.01, 0.2)
    return lambda x: serial + last / x * math.exp(gain * (1 - x / last))


def fall_then_rise(rng, first, last):
    turn, fixed = spread(rng, math.sqrt(first * last), 1.5 * last), spread(rng, 0.02, 1)
    power = rng.choice([0, 0.5, 1, 1, rng.uniform(0.3, 1.5)])
    if power == 0:
        return lambda x: fixed + turn / x + math.log(x)
    return lambda x: fixed + turn / x + (x / turn) ** power / power


def two_terms(rng, first, last):
    low, gap, meet = rng.uniform(0, 1.2), rng.uniform(0.5, 1.5), spread(rng, first, 2 * last)
    return lambda x: (x / meet) ** low * (1 + (x / meet) ** gap)


def change_of_regime(rng, first, last):
    """A cache fills, or messages start to cross a switch."""
    law = rng.choice([normal_form, falling])(rng, first, last)
    knee, jump, bend = spread(rng, first, last), spread(rng, 0.8, 1.6), rng.uniform(-0.2, 0.4)
    return lambda x: law(x) * (jump * (x / knee) ** bend if x > knee else 1)


def saturating(rng, first, last):
    half = spread(rng, first / 2, last)
    return lambda x: x / (x + half)


def flat(rng, first, last):
    return lambda x: 1.0


def gentle(rng, first, last):
    """Like the time of a collective call: a fixed cost and a modest power, or none."""
    power, fixed = (
        rng.choice([0, rng.uniform(0.2, 0.7), rng.uniform(0.2, 1.5)]),
        spread(rng, 0.1, 3),
    )
    return lambda x: fixed + (x / first) ** power


def wandering(rng, first, last):
    """The level and the exponent both take a random walk."""
    law, rough = gentle(rng, first, last), spread(rng, 0.04, 0.3)
    logs, slope = [0.0], 0.0
    for _ in range(8):
        slope += rng.gauss(0, rough / 2)
        logs.append(logs[-1] + slope + rng.gauss(0, rough))

    def value(x):
        step, part = divmod(4 * math.log(x / first) / math.log(last / first), 1)
        return law(x) * math.exp(logs[int(step)] * (1 - part) + logs[int(step) + 1] * part)

    return value


def disturbed(rng, first, last):
    """At some sizes another job was in the way."""
    law, seed = gentle(rng, first, last), rng.random()

    def value(x):
        luck = random.Random(f"{seed} {x}")
        return law(x) * (spread(luck, 1.15, 2.5) if luck.random() < 0.2 else 1)

    return value


def stepped(rng, first, last):
    """Another algorithm takes over, well inside the measured range."""
    law, jump = gentle(rng, first, last), spread(rng, 1.3, 6)
    knee = spread(rng, first, first * (last / first) ** 0.7)
    return lambda x: law(x) * (jump if x > knee else 1)


def rough_in_ranks(rng, first, last):
    law, work = rng.choice(ROUGH)(rng, first, last), rng.choice([0, 1, 1, 2])
    return lambda x, n: law(x) * (n + 4) ** work


def problem_and_ranks(rng, first, last):
    """A law of ranks, and of a problem size from 1 up."""
    work, power = rng.choice([1, 2, 3, 1.5]), rng.choice([0, 0.5, 1])
    fixed, talk = spread(rng, 0.05, 1), spread(rng, 0.05, 2)
    grows = rng.choice([0, work * 2 / 3, work])

    def law(x, n):
        cost = (x / last) ** power if power else math.log2(x) / math.log2(last)
        return fixed + n**work * last / x + talk * cost * n**grows

    return law


def product_form(rng, first, last):
    """Extra-P's terms of two parameters, added or multiplied."""
    a, b, share = normal_form(rng, first, last), normal_form(rng, 2, 6), rng.choice([0, 0.5, 1])

    def law(x, n):
        u, v = a(x) / a(last), b(n + 1) / b(6)
        return share * u * v + (1 - share) * (u + v)

    return law


SMOOTH = [normal_form, falling, superlinear, fall_then_rise, two_terms, saturating, flat]
ROUGH = [change_of_regime, wandering, disturbed, stepped]
ONE = SMOOTH + ROUGH
TWO = [problem_and_ranks, product_form, rough_in_ranks]


def study(family, grid, count, seed, noises=(0.003, 0.01, 0.02, 0.05, 0.1)):
    rng = random.Random(f"{family.__name__} {grid} {seed}")
    axes = [grid, (1, 2, 3, 4, 5)] if family in TWO else [grid]
    series = {}
    for index in range(count):
        law, scale = family(rng, grid[0], grid[-1]), spread(rng, 1e-3, 1e3)
        noise, repeats = rng.choice(noises), rng.choice([1, 1, 3, 5])
        # Some noise is shared by the repeats at a point, as when they ran on the same nodes.
        shared = rng.choice([0, 0, noise])
        series[f"{family.__name__} {index}"] = {
            point: [level * rng.lognormvariate(0, noise) for _ in range(repeats)]
            for point in itertools.product(*axes)
            for level in [scale * law(*point) * rng.lognormvariate(0, shared)]
        }
    return series


def write(path, series, names=("p", "n", "m")):
    with open(path, "w") as out:
        for callpath, points in series.items():
            for point, values in points.items():
                params = dict(zip(names, point, strict=False))
                record = {"params": params, "callpath": callpath, "metric": "time", "value": values}
                out.write(json.dumps(record) + "\n")
    return path


def read(path):
    """Extra-P's JSON Lines, with the metric as a part of the callpath."""
    series = {}
    with open(path) as lines:
        for record in map(json.loads, lines):
            points = series.setdefault(f"{record['callpath']} {record['metric']}", {})
            values = record["value"] if isinstance(record["value"], list) else [record["value"]]
            points.setdefault(tuple(record["params"].values()), []).extend(values)
    return series


def without_largest(series):
    """The study less the largest value of its first parameter; the far corner and its means."""
    corner = max(next(iter(series.values())))
    rest = {
        name: {point: values for point, values in points.items() if point[0] < corner[0]}
        for name, points in series.items()
    }
    means = {name: sum(points[corner]) / len(points[corner]) for name, points in series.items()}
    return rest, corner, means
