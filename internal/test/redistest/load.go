package redistest

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/engine/core"
	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/test/faultproxy"
)

// OverloadedClient is Client whose requests all fail with ErrOverloaded while refuse is true.
// That includes the urgent ones, which a real overload spares: see [Env.Jam] for those.
func (e *Env) OverloadedClient(tb testing.TB, options ...Option) (client *redrally.Client, refuse *atomic.Bool) {
	tb.Helper()
	refuse = new(atomic.Bool)
	client = e.client(tb, &rewriter{refuse: refuse}, options)
	tb.Cleanup(func() { refuse.Store(false) })
	return client, refuse
}

// FaultyOverloadedClient is OverloadedClient behind a proxy of its own.
func (e *Env) FaultyOverloadedClient(tb testing.TB) (client *redrally.Client, proxy *faultproxy.Proxy, refuse *atomic.Bool) {
	tb.Helper()
	proxy, refuse = e.newProxy(tb), new(atomic.Bool)
	client = e.client(tb, &rewriter{proxy: proxy, refuse: refuse}, nil)
	tb.Cleanup(func() { refuse.Store(false) })
	return client, proxy, refuse
}

// Jam fills the lanes of a FaultyClient with requests that its proxy holds back, so that
// only urgent requests are sent until release. Calls that wait for replicas have lanes of
// their own, which stay open.
//
// The client needs a timeout of many minutes. Otherwise on a busy machine a lane takes the
// held requests for a stall before it is full, and then lets a batch through now and then.
func (e *Env) Jam(tb testing.TB, client *redrally.Client, proxy *faultproxy.Proxy) (release func()) {
	tb.Helper()
	e.AwaitSlotMap(tb, client)
	t := (*core.Client[redrally.Observer])(client).Engine().Transport
	require.GreaterOrEqual(tb, t.Timeout(), 10*time.Minute, "the client's timeout")
	tags := []string{"a"}
	if e.Server == Cluster {
		tags = []string{"a", "b", "c"} // one for each node
	}

	var held []*faultproxy.Fault
	var calls sync.WaitGroup
	release = sync.OnceFunc(func() {
		for _, fault := range held {
			fault.LetGo()
		}
		calls.Wait()
	})
	tb.Cleanup(release)
	for _, tag := range tags {
		key := e.Keys.Prefix() + "jam:{" + tag + "}"
		small := transport.Command(transport.Repeatable, key, "EXISTS", key)
		large := small.Expect(1 << 20)
		for _, request := range append(slices.Repeat([]transport.Request{small}, t.MaxBatches()), large, large) {
			fault := proxy.HoldRequest(func(args []string) bool { return args[len(args)-1] == key })
			held = append(held, fault)
			// A request stays queued if another lane had the node's last place just then.
			// The next one has the lane look again.
			var sent time.Time
			Eventually(tb, "a batch is held", func() bool {
				if fault.Hits() == 0 && time.Since(sent) > time.Second {
					sent = time.Now()
					calls.Go(func() { _, _ = t.Do(context.Background(), request) })
				}
				return fault.Hits() > 0
			})
		}
	}
	return release
}
