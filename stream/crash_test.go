package stream_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/proc"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/stream"
)

var killMessages = flag.Int("kill.messages", 5000, "messages in the test that kills workers; in full, 100000")

// childWorker appends each message's ID to a file, whose order is thus that of the
// deliveries in all processes. It dies of a message named poison.
func childWorker(ctx context.Context, args []string) error {
	address, path, mode := args[0], args[1], args[2]
	partitions, err := strconv.Atoi(args[3])
	if err != nil {
		return err
	}
	log, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	client, err := redistest.Connect(address)
	if err != nil {
		return err
	}
	s, err := stream.New(client, stream.Config{Name: name, Partitions: partitions})
	if err != nil {
		return err
	}
	cfg := stream.WorkerConfig{Group: group, Ordered: mode == "ordered", ClaimAfter: time.Second, MaxAttempts: 1000}
	delay := time.Millisecond
	if partitions == 1 {
		cfg.MaxAttempts, delay = 3, 300*time.Millisecond // neighbours are still running when the poison strikes
	}
	w, err := s.NewWorker(cfg)
	if err != nil {
		return err
	}
	return w.Run(ctx, func(_ context.Context, d stream.Delivery) error {
		if d.ID != "poison" {
			time.Sleep(delay)
		}
		_, err := log.WriteString(d.ID + "\n")
		if d.ID == "poison" {
			os.Exit(3)
		}
		return err
	})
}

// inBothModes runs a test of child workers, each mode on one of the real targets.
func inBothModes(t *testing.T, test func(t *testing.T, env *redistest.Env, mode, log string)) {
	t.Helper()
	redistest.Slow(t)
	for i, mode := range []string{"unordered", "ordered"} {
		t.Run(mode, func(t *testing.T) {
			run(t, redistest.Pair[i:i+1], func(t *testing.T, env *redistest.Env) {
				log := t.TempDir() + "/deliveries"
				require.NoError(t, os.WriteFile(log, nil, 0o600))
				test(t, env, mode, log)
			})
		})
	}
}

func readLog(t *testing.T, path string) []string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.Fields(string(text))
}

func TestOnlyTheEntryThatKillsItsWorkerBecomesADeadLetter(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, env *redistest.Env, mode, log string) {
		s := open(t, env.Client(t), stream.Config{})
		publish(t, s, "a", "b", "poison", "c", "d")
		child := proc.StartChild(t, "worker", env.Address(), log, mode, "1")
		redistest.Eventually(t, "everything is settled", func() bool {
			select {
			case <-child.Exited():
				child = proc.StartChild(t, "worker", env.Address(), log, mode, "1")
			default:
			}
			got := stats(t, s)
			return got.DeadLetters > 0 && got.Pending == 0
		})
		letters := deadLetters(t, s)
		require.Len(t, letters, 1)
		assert.Equal(t, "poison", letters[0].ID)
		assert.Equal(t, 3, letters[0].Attempts)
		assert.Subset(t, readLog(t, log), []string{"a", "b", "c", "d"})
	})
}

func TestKillingWorkersAtRandomLosesAndReordersNothing(t *testing.T) {
	t.Parallel()
	const partitions, keyCount, kills = 4, 100, 8
	inBothModes(t, func(t *testing.T, env *redistest.Env, mode, log string) {
		s := open(t, env.Client(t), stream.Config{Partitions: partitions})
		messages := make([]stream.Message, *killMessages)
		for n := range messages {
			messages[n] = stream.Message{ID: fmt.Sprintf("%07d", n), Key: strconv.Itoa(n % keyCount)}
		}
		spawn := func() *proc.Child {
			return proc.StartChild(t, "worker", env.Address(), log, mode, strconv.Itoa(partitions))
		}
		children, random := []*proc.Child{spawn(), spawn()}, rand.New(rand.NewPCG(1, 2))
		published := 0
		for share := range slices.Chunk(messages, len(messages)/kills) {
			for batch := range slices.Chunk(share, 1000) {
				_, err := s.PublishBatch(t.Context(), batch)
				require.NoError(t, err)
			}
			// Strike somewhere in the middle of this share.
			const lineLength = 8
			strike := int64(published+1+random.IntN(len(share)/2+1)) * lineLength
			published += len(share)
			redistest.Eventually(t, "the workers have made progress", func() bool {
				info, err := os.Stat(log)
				require.NoError(t, err)
				return info.Size() >= strike
			})
			victim := random.IntN(len(children))
			children[victim].Kill()
			children[victim] = spawn()
		}
		awaitDrained(t, s, group)

		deliveries, seen := readLog(t, log), map[int]bool{}
		for _, id := range deliveries {
			n, err := strconv.Atoi(id)
			require.NoError(t, err)
			if mode == "ordered" && n >= keyCount && !seen[n-keyCount] {
				require.Failf(t, "out of order", "%d came before %d", n, n-keyCount)
			}
			seen[n] = true
		}
		require.Len(t, seen, len(messages))
		t.Logf("%d messages, %d deliveries", len(messages), len(deliveries))
	})
}
