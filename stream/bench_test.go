package stream_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/stream"
)

func BenchmarkPublish(b *testing.B) {
	redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
		s, m := open(b, env.Client(b), stream.Config{}), stream.Message{Payload: make([]byte, 128)}
		b.SetParallelism(32)
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				if _, err := s.Publish(b.Context(), m); err != nil {
					b.Error(err)
				}
			}
		})
	})
}

func BenchmarkConsume(b *testing.B) {
	for _, ordered := range []bool{false, true} {
		b.Run(fmt.Sprint("ordered=", ordered), func(b *testing.B) {
			redistest.Bench(b, func(b *testing.B, env *redistest.Env) {
				s, payload := open(b, env.Client(b), stream.Config{}), make([]byte, 128)
				messages := make([]stream.Message, b.N)
				for n := range messages {
					messages[n] = stream.Message{Key: strconv.Itoa(n % 1000), Payload: payload}
				}
				for batch := range slices.Chunk(messages, 1000) {
					_, err := s.PublishBatch(b.Context(), batch)
					require.NoError(b, err)
				}
				var handled atomic.Int64
				done := make(chan struct{})
				b.ResetTimer()
				stop := start(b, s, stream.WorkerConfig{Ordered: ordered}, func(context.Context, stream.Delivery) error {
					if handled.Add(1) == int64(b.N) {
						close(done)
					}
					return nil
				})
				<-done
				require.NoError(b, stop())
			})
		})
	}
}
