// Package compare measures redrally beside other libraries, all in one run: sides
// interleaved, the median of several rounds, results checked, and every target
// printed as met or missed.
//
// A comparison is a Go benchmark that ignores b.N, so run it with -benchtime 1x.
// Under -short it makes one brief round, which shows only that it works.
package compare

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"text/tabwriter"
	"time"
)

var (
	rounds    = flag.Int("rounds", 5, "rounds of each side")
	roundTime = flag.Duration("roundtime", 500*time.Millisecond, "length of one round")
)

// Sample is one round of one side.
type Sample struct {
	Rate     float64 // operations a second
	P50, P99 time.Duration
	Allocs   float64       // for each operation
	RedisCPU time.Duration // for each operation
}

// Side is one contender. Make it with [Calls], or write Round for work that is not
// a loop of calls, such as draining a queue.
type Side struct {
	Name  string
	Round func(b *testing.B) Sample
	lone  bool // it has one caller
}

// Target is the least ratio of one side's rate to another's.
type Target struct {
	Side, Over string
	AtLeast    float64
}

// Size returns full, or brief under -short.
func Size[T any](full, brief T) T {
	if testing.Short() {
		return brief
	}
	return full
}

// Run measures the sides, prints their medians and the targets, and returns the
// medians by name. A target whose AtLeast is zero is a ratio shown for interest.
func Run(b *testing.B, sides []Side, targets ...Target) map[string]Sample {
	b.Helper()
	samples := make([][]Sample, len(sides))
	for round := range Size(*rounds, 1) {
		for i := range sides {
			// Starting one further on each time spreads the cost of following any one side.
			at := (i + round) % len(sides)
			samples[at] = append(samples[at], sides[at].Round(b))
		}
	}

	fmt.Printf("\n%s\n", name(b))
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  side\tops/s\tmin-max\tp50\tp99\tallocs/op\tRedis µs/op")
	medians := map[string]Sample{}
	for i, side := range sides {
		sorted := slices.SortedFunc(slices.Values(samples[i]), func(a, b Sample) int { return cmp.Compare(a.Rate, b.Rate) })
		m := sorted[len(sorted)/2]
		medians[side.Name] = m
		fmt.Fprintf(table, "  %s\t%.0f\t%.0f-%.0f\t%s\t%s\t%.1f\t%.1f\n", side.Name, m.Rate, sorted[0].Rate, sorted[len(sorted)-1].Rate,
			latency(m.P50), latency(m.P99), m.Allocs, float64(m.RedisCPU)/float64(time.Microsecond))
	}
	if err := table.Flush(); err != nil {
		b.Fatal(err)
	}
	for _, target := range targets {
		side, over := medians[target.Side], medians[target.Over]
		if side.Rate == 0 || over.Rate == 0 {
			b.Fatalf("no rate for %q or %q", target.Side, target.Over)
		}
		if sides[0].lone != (link(b) > 0) {
			target.AtLeast = 0 // a lone caller is judged on a link, and the others on loopback
		}
		AtLeast(b, target.Side+" / "+target.Over, side.Rate/over.Rate, target.AtLeast)
	}
	b.ReportMetric(0, "ns/op")
	return medians
}

// name is the benchmark's, with the link that it runs on.
func name(b *testing.B) string {
	if rtt := link(b); rtt > 0 {
		return fmt.Sprintf("%s/rtt=%v", b.Name(), rtt)
	}
	return b.Name()
}

func latency(d time.Duration) string {
	if d == 0 {
		return "-"
	}
	if d >= 10*time.Microsecond {
		d = d.Round(time.Microsecond)
	}
	return d.String()
}
