import type { Gpu, Scrape } from "../data/shapes";
import { groupBy, parseSamples, type Sample } from "./series";

const valueOf = (samples: Sample[], ending: string) =>
  samples.find((sample) => sample.name === `jobmeter_${ending}`)?.value;

function byLabel(samples: Sample[], label: string): [string, Sample[]][] {
  return [...groupBy(samples, (sample) => sample.labels.get(label) ?? "")].filter(([key]) => key);
}

function gpuOf([uuid, samples]: [string, Sample[]]): Gpu {
  const value = (name: string) => valueOf(samples, `gpu_${name}`);
  const index = samples[0]?.labels.get("gpu");
  return {
    uuid,
    name: samples.find((sample) => sample.name === "jobmeter_gpu_info")?.labels.get("name"),
    index: index === undefined ? undefined : Number(index),
    lost: value("lost") === 1,
    utilization_ratio: value("utilization_ratio"),
    memory_used_bytes: value("memory_used_bytes"),
    memory_total_bytes: value("memory_total_bytes"),
    temperature_celsius: value("temperature_celsius"),
    power_watts: value("power_watts"),
    clock_hertz: value("clock_hertz"),
    processes: byLabel(samples, "pid").map(([pid, own]) => ({
      pid: Number(pid),
      name: own[0]?.labels.get("process"),
      job: own[0]?.labels.get("process_job"),
      memory_bytes: valueOf(own, "gpu_process_memory_bytes"),
      utilization_ratio: valueOf(own, "gpu_process_utilization_ratio"),
    })),
  };
}

function scrapeOf([url, samples]: [string, Sample[]]): Scrape {
  return {
    url,
    error: valueOf(samples, "scrape_up") === 0 ? "the last scrape failed" : undefined,
    last_success_time: valueOf(samples, "scrape_last_success_time_seconds"),
  };
}

/** A node's GPUs and scrapes, from its Prometheus text. */
export function hostOf(text: string): { gpus: Gpu[]; scrapes: Scrape[] } {
  return {
    gpus: byLabel(parseSamples(text, "jobmeter_gpu_"), "uuid").map(gpuOf),
    scrapes: byLabel(parseSamples(text, "jobmeter_scrape_"), "scrape_target").map(scrapeOf),
  };
}
