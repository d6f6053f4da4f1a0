// Pushes with the official Go client and its default settings. Usage: push_client URL push|add|delete
package main

import (
	"log"
	"os"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/push"
)

func everyType(pusher *push.Pusher) *push.Pusher {
	counter := prometheus.NewCounterVec(
		prometheus.CounterOpts{Name: "rows_total", Help: "Rows \\ read."}, []string{"table"})
	counter.WithLabelValues("a \"b\"\nç").Add(3)
	histogram := prometheus.NewHistogram(
		prometheus.HistogramOpts{Name: "wait_seconds", Help: "Waits.", Buckets: []float64{0.5, 1e6}})
	summary := prometheus.NewSummary(prometheus.SummaryOpts{
		Name: "size_bytes", Help: "Sizes.", Objectives: map[float64]float64{0.5: 0.05}})
	for _, value := range []float64{0.25, 2, 3e6} {
		histogram.Observe(value)
		summary.Observe(value)
	}
	return pusher.Collector(counter).Collector(histogram).Collector(summary)
}

func main() {
	pusher := push.New(os.Args[1], "nightly/etl").Grouping("path", "/var/tmp").Grouping("empty", "")
	var err error
	switch os.Args[2] {
	case "push":
		err = everyType(pusher).Push()
	case "add":
		gauge := prometheus.NewGauge(prometheus.GaugeOpts{Name: "loss", Help: "Loss."})
		gauge.Set(0.125)
		err = pusher.Collector(gauge).Add()
	case "delete":
		err = pusher.Delete()
	}
	if err != nil {
		log.Fatal(err)
	}
}
