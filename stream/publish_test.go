package stream_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/stream"
)

func TestAMessageArrivesAsPublishedAndIsPlainInRedis(t *testing.T) {
	run(t, redistest.All, func(t *testing.T, env *redistest.Env) {
		s, in := open(t, env.Client(t), stream.Config{}), newInbox()
		m := stream.Message{Key: "k {*}", Payload: []byte("\x00\xff\r\n"), Fields: map[string]string{"mode": "duel"}}
		id, err := s.Publish(t.Context(), m)
		require.NoError(t, err)
		assert.Equal(t, map[string]any{"rr.id": id, "rr.key": m.Key, "rr.payload": string(m.Payload), "mode": "duel"},
			env.Admin.XRange(t.Context(), entriesKey(env), "-", "+").Val()[0].Values)

		stop := start(t, s, stream.WorkerConfig{}, in.handle)
		v := in.expect(t, id, 1)
		m.ID = id
		assert.Equal(t, m, v.Message)
		v.reply(nil)
		awaitDrained(t, s, group)
		require.NoError(t, stop())
		assert.Zero(t, stats(t, s))
	})
}

func TestARepeatedIDAddsNothingWithinTheWindow(t *testing.T) {
	run(t, redistest.All, func(t *testing.T, env *redistest.Env) {
		s := open(t, env.Client(t), stream.Config{})
		publish(t, s, "a", "b", "b")
		publish(t, s, "a", "c")
		assert.EqualValues(t, 3, env.Admin.XLen(t.Context(), entriesKey(env)).Val())

		brief := open(t, env.Client(t), stream.Config{DedupWindow: time.Millisecond})
		publish(t, brief, "d")
		env.Elapse(5 * time.Millisecond)
		publish(t, brief, "d")
		assert.EqualValues(t, 5, env.Admin.XLen(t.Context(), entriesKey(env)).Val())
	})
}

func TestALostReplyNeverPublishesTwice(t *testing.T) {
	run(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		s := open(t, client, stream.Config{})
		fault := proxy.DropReply(faultproxy.Script("publish.lua"))
		publish(t, s, "a")
		fault.Wait(t)
		proxy.DropReply(faultproxy.Script("publish.lua"))
		_, err := s.Publish(t.Context(), stream.Message{})
		require.ErrorIs(t, err, redrally.ErrOutcomeUnknown)
		assert.EqualValues(t, 2, env.Admin.XLen(t.Context(), entriesKey(env)).Val())
	})
}

func TestTheCapRefusesProducersAndCountsOnlyUnfinishedWork(t *testing.T) {
	run(t, trio, func(t *testing.T, env *redistest.Env) {
		s, in := open(t, env.Client(t), stream.Config{MaxBacklog: 3, Retention: time.Hour}), newInbox()
		publish(t, s, "a", "b")
		_, err := s.PublishBatch(t.Context(), []stream.Message{{ID: "c"}, {ID: "d"}})
		require.ErrorIs(t, err, stream.ErrFull)
		require.ErrorIs(t, err, redrally.ErrUnavailable)
		_, err = s.PublishAfter(t.Context(), stream.Message{}, time.Hour)
		require.NoError(t, err)
		_, err = s.Publish(t.Context(), stream.Message{ID: "c"})
		require.ErrorIs(t, err, stream.ErrFull)
		publish(t, s, "a") // a repeat needs no room

		start(t, s, stream.WorkerConfig{Concurrency: 1}, in.handle)
		in.expect(t, "a", 1).reply(nil)
		in.expect(t, "b", 1).reply(nil)
		awaitDrained(t, s, group)
		publish(t, s, "c", "d")
		in.expect(t, "c", 1)
	})
}

func TestAPartlyPublishedBatchIsNotCalledSafeToRepeat(t *testing.T) {
	run(t, trio, func(t *testing.T, env *redistest.Env) {
		s := open(t, env.Client(t), stream.Config{Partitions: 2, MaxBacklog: 1})
		// By CRC-32, "a" and "d" lie in different partitions.
		ids, err := s.PublishBatch(t.Context(), []stream.Message{{Key: "a"}, {Key: "d"}, {Key: "a"}})
		require.ErrorIs(t, err, stream.ErrFull)
		require.ErrorIs(t, err, redrally.ErrOutcomeUnknown)
		require.NotErrorIs(t, err, redrally.ErrUnavailable)
		assert.Empty(t, ids[0]+ids[2])
		assert.NotEmpty(t, ids[1])
	})
}

func TestDelayedMessagesWaitForRedisClockAndKeepTheirOrder(t *testing.T) {
	run(t, redistest.All, func(t *testing.T, env *redistest.Env) {
		now := time.Now()
		env.SetTime(now)
		s, in := open(t, env.Client(t), stream.Config{}), newInbox()
		_, err := s.PublishAfter(t.Context(), stream.Message{ID: "later"}, 2*time.Hour)
		require.NoError(t, err)
		for _, id := range numbered("soon", 12) {
			_, err = s.PublishAt(t.Context(), stream.Message{ID: id}, now.Add(time.Hour))
			require.NoError(t, err)
		}
		start(t, s, stream.WorkerConfig{Concurrency: 1}, in.handle)
		env.SetTime(now.Add(time.Hour - time.Microsecond))
		publish(t, s, "now")
		in.expect(t, "now", 1).reply(nil)

		env.SetTime(now.Add(time.Hour))
		for _, id := range numbered("soon", 12) {
			in.expect(t, id, 1).reply(nil)
		}
		all, err := s.Stats(t.Context())
		require.NoError(t, err)
		assert.EqualValues(t, 1, all.Delayed)
		env.AssertKeysDeclared(t)
	})
}

func TestTraceContextTravelsInFields(t *testing.T) {
	type traceKey struct{}
	run(t, trio[:1], func(t *testing.T, env *redistest.Env) {
		s := open(t, env.Client(t, redistest.Observe(redrally.Observer{
			Inject: func(_ context.Context, fields map[string]string) { fields["traceparent"] = "00-ab" },
			Extract: func(ctx context.Context, fields map[string]string) context.Context {
				return context.WithValue(ctx, traceKey{}, fields["traceparent"])
			},
		})), stream.Config{})
		publish(t, s, "a", "b")
		traces := make(chan string, 3)
		note := func(ctx context.Context) {
			trace, _ := ctx.Value(traceKey{}).(string)
			traces <- trace
		}
		start(t, s, stream.WorkerConfig{}, func(ctx context.Context, _ stream.Delivery) error {
			note(ctx)
			return nil
		})
		startWith(t, s, stream.WorkerConfig{Group: "batches"}, func(ctx context.Context, w *stream.Worker) error {
			return w.RunBatch(ctx, func(ctx context.Context, batch []stream.Delivery) error {
				assert.Len(t, batch, 2)
				note(ctx)
				return nil
			})
		})
		for range cap(traces) {
			assert.Equal(t, "00-ab", redistest.Receive(t, traces))
		}
	})
}

func TestBadInputIsRefusedByName(t *testing.T) {
	env := redistest.NewEnv(t, trio[0])
	client := env.Client(t)
	refused := func(want string, err error) {
		t.Helper()
		require.ErrorIs(t, err, redrally.ErrInvalid, want)
		require.ErrorContains(t, err, want)
	}
	for want, cfg := range map[string]stream.Config{
		"Config.Name":         {},
		"Config.Partitions":   {Name: name, Partitions: 257},
		"Config.DedupWindow":  {Name: name, DedupWindow: -1},
		"Config.MaxBacklog":   {Name: name, MaxBacklog: -1},
		"Config.Retention":    {Name: name, Retention: -1},
		"Config.WaitReplicas": {Name: name, WaitReplicas: -1},
		"RedisKey":            {Name: name, RedisKey: "k", Partitions: 2},
	} {
		_, err := stream.New(client, cfg)
		refused(want, err)
	}
	s := open(t, client, stream.Config{})
	for want, cfg := range map[string]stream.WorkerConfig{
		"Group":       {},
		"Concurrency": {Group: group, Concurrency: -1},
		"BatchSize":   {Group: group, BatchSize: 501},
		"ClaimAfter":  {Group: group, ClaimAfter: 30},
		"MaxAttempts": {Group: group, MaxAttempts: -1},
		"MinBackoff":  {Group: group, MinBackoff: time.Hour, MaxBackoff: time.Second},
	} {
		_, err := s.NewWorker(cfg)
		refused("WorkerConfig."+want, err)
	}
	for want, m := range map[string]stream.Message{
		"Message.ID":           {ID: strings.Repeat("x", 1025)},
		"Message.Key":          {Key: strings.Repeat("x", 1025)},
		"the limit is 1048576": {Payload: make([]byte, 1<<20+1)},
		"reserved":             {Fields: map[string]string{"rr.only": "g"}},
	} {
		_, err := s.PublishBatch(t.Context(), []stream.Message{{}, m})
		refused(want, err)
	}
	_, err := s.PublishBatch(t.Context(), make([]stream.Message, 1001))
	refused("the limit is 1000", err)
	assert.Empty(t, env.AllKeys(t))
}

func TestAHandleThatDisagreesWithTheStoredSettingsIsRefused(t *testing.T) {
	run(t, trio, func(t *testing.T, env *redistest.Env) {
		client := env.Client(t)
		s := open(t, client, stream.Config{Partitions: 2})
		publish(t, s, "a")
		for _, partitions := range []int{1, 64} {
			_, err := open(t, client, stream.Config{Partitions: partitions}).Publish(t.Context(), stream.Message{Key: "a"})
			require.ErrorIs(t, err, redrally.ErrInvalid)
			require.ErrorContains(t, err, "Config.Partitions")
		}
		in := newInbox()
		start(t, s, stream.WorkerConfig{}, in.handle)
		in.expect(t, "a", 1)
		w, err := s.NewWorker(stream.WorkerConfig{Group: group, Ordered: true})
		require.NoError(t, err)
		require.ErrorContains(t, w.Run(t.Context(), in.handle), "WorkerConfig.Ordered")
	})
}
