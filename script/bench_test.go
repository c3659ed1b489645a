package script_test

import (
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/script"
)

func BenchmarkDo(b *testing.B) {
	for _, c := range []struct {
		name string
		cfg  script.Config
		id   func(n int64) string
	}{
		{"new ID", script.Config{Source: spendSource}, func(n int64) string { return strconv.FormatInt(n, 10) }},
		{"repeat", script.Config{Source: spendSource}, func(int64) string { return "same" }},
		{"no ID", script.Config{Source: spendSource}, func(int64) string { return "" }},
		{"read only", script.Config{Source: "return redis.call('EXISTS', KEYS[1])", ReadOnly: true}, func(int64) string { return "" }},
	} {
		b.Run(c.name, func(b *testing.B) {
			redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
				s := open(b, env.Client(b), c.cfg)
				var next atomic.Int64
				b.SetParallelism(32)
				b.ResetTimer()
				b.RunParallel(func(pb *testing.PB) {
					for pb.Next() {
						n := next.Add(1)
						call := script.Call{Scope: strconv.FormatInt(n%1000, 10), ID: c.id(n), Args: []string{"-1"}}
						if _, err := tryInt(b, s, call); err != nil {
							b.Error(err)
							return
						}
					}
				})
			})
		})
	}
}
