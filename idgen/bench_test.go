package idgen_test

import (
	"testing"

	"github.com/redrally/redrally/idgen"
	"github.com/redrally/redrally/internal/test/redistest"
)

func BenchmarkNewUUIDv7(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		idgen.NewUUIDv7()
	}
}

func BenchmarkLeasedSnowflake(b *testing.B) {
	redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
		s := lease(b, env.Client(b), steady(b, env, 10))
		b.ReportAllocs()
		for b.Loop() {
			if _, err := s.Next(); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkSequence(b *testing.B) {
	redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
		s := newSequence(b, env.Client(b), 1, 0)
		b.ReportAllocs()
		for b.Loop() {
			if _, err := s.Next(b.Context()); err != nil {
				b.Fatal(err)
			}
		}
	})
}
