package session_test

import (
	"strconv"
	"testing"

	"github.com/redrally/redrally/game/session"
	"github.com/redrally/redrally/internal/test/redistest"
)

func BenchmarkCheck(b *testing.B) {
	redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
		s := open(b, env.Client(b), session.Config{})
		tokens := make([]string, 1000)
		for i := range tokens {
			tokens[i] = login(b, s, strconv.Itoa(i), "").Token
		}
		b.SetParallelism(32)
		b.ResetTimer()
		b.RunParallel(func(pb *testing.PB) {
			for i := 0; pb.Next(); i++ {
				if _, err := s.Check(b.Context(), tokens[i%len(tokens)]); err != nil {
					b.Error(err)
					return
				}
			}
		})
	})
}

// BenchmarkCreate is the costliest login: the player has as many sessions as can be.
func BenchmarkCreate(b *testing.B) {
	redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
		s := open(b, env.Client(b), session.Config{MaxDevices: 100})
		for range 100 {
			login(b, s, "amy", "")
		}
		for b.Loop() {
			login(b, s, "amy", "")
		}
	})
}
