package record_test

import (
	"sync/atomic"
	"testing"

	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/record"
)

const benchPlayers = 1000

// inParallel runs op on a filled store. n is never the same twice.
func inParallel(b *testing.B, op func(s *store, n int) error) {
	redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
		s := open(b, env.Client(b), standard)
		fill(b, s, benchPlayers)
		var calls atomic.Int64
		b.SetParallelism(32)
		b.ResetTimer()
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				if err := op(s, int(calls.Add(1))); err != nil {
					b.Error(err)
					return
				}
			}
		})
	})
}

func BenchmarkGet(b *testing.B) {
	inParallel(b, func(s *store, n int) error { return only(s.Get(b.Context(), player(n%benchPlayers))) })
}

func BenchmarkPut(b *testing.B) {
	inParallel(b, func(s *store, n int) error {
		id := player(n % benchPlayers)
		return s.Put(b.Context(), id, profile{Nick: id, Level: int64(n)}, int64(n+1))
	})
}

func BenchmarkUpdate(b *testing.B) {
	inParallel(b, func(s *store, n int) error { return only(s.Update(b.Context(), player(n%benchPlayers), earn)) })
}

func BenchmarkAddToOneRecord(b *testing.B) {
	inParallel(b, func(s *store, n int) error {
		return only(s.Add(b.Context(), player(0), record.Increment{ID: player(n), Field: "coins", By: 1}))
	})
}

func BenchmarkFind20(b *testing.B) {
	inParallel(b, func(s *store, n int) error {
		return only(s.Find(b.Context(), record.Query{Index: "level", From: n % (benchPlayers - 20), Limit: 20}))
	})
}
