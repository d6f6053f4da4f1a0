"""Asks a daemon with FTIO's proxy client, and analyses one metric as `proxy_ftio` does."""

import json

from ftio.api.metric_proxy.parse_proxy import filter_metrics
from ftio.api.metric_proxy.req import MetricProxy
from ftio.prediction.tasks import ftio_metric_task

url, metric = input().split()
proxy = MetricProxy(url)
job = proxy.jobs()[0]["jobid"]
assert metric in proxy.metric(job) and proxy.trace_metric(job, metric)
assert metric in [counter["name"] for counter in proxy.profile(job)["counters"]]
name = f"deriv__{metric}"
signal = filter_metrics(proxy.trace(job), filter_deriv=False, exclude=[])[name]
prediction = ftio_metric_task(name, signal, ["-e", "no"], 1, False)
model = proxy.online_models(job)["models"][name]
print(json.dumps({"model": model, "frequency": float(prediction.get_dominant_freq())}))
