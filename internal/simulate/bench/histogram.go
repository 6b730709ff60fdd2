package bench

import (
	"math"
	"time"
)

// A Latency is the percentiles of a run, in milliseconds. Each is at most 1% too high.
type Latency struct {
	P50  float64 `json:"p50"`
	P90  float64 `json:"p90"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p99.9"`
	Max  float64 `json:"max"`
}

// growth is the ratio of one bucket's bound to the last.
const growth = 1.01

// A histogram counts durations in the same memory however long a run is.
// Bucket i holds those of up to growth^i nanoseconds.
type histogram struct {
	buckets [4400]int64 // enough for any Duration
	total   int64
	longest time.Duration
}

func (h *histogram) add(d time.Duration) {
	h.buckets[int(math.Ceil(math.Log(float64(max(d, 1)))/math.Log(growth)))]++
	h.total++
	h.longest = max(h.longest, d)
}

// quantile returns the milliseconds that the fraction q of durations do not exceed.
func (h *histogram) quantile(q float64) float64 {
	i := 0
	for rank := int64(math.Ceil(q * float64(h.total))); rank > h.buckets[i]; i++ {
		rank -= h.buckets[i]
	}
	return min(math.Pow(growth, float64(i)), float64(h.longest)) / float64(time.Millisecond)
}

func (h *histogram) summary() Latency {
	return Latency{h.quantile(0.5), h.quantile(0.9), h.quantile(0.99), h.quantile(0.999), h.quantile(1)}
}
