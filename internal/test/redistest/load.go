package redistest

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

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
// only urgent requests are sent until release, or until the client's timeout. Calls that wait
// for replicas have lanes of their own, which stay open.
func (e *Env) Jam(tb testing.TB, client *redrally.Client, proxy *faultproxy.Proxy) (release func()) {
	tb.Helper()
	e.AwaitSlotMap(tb, client)
	t := (*core.Client[redrally.Observer])(client).Engine().Transport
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
			fault := proxy.HoldRequest(func(args []string) bool { return strings.Contains(args[len(args)-1], "jam:{") })
			held = append(held, fault)
			calls.Go(func() { _, _ = t.Do(context.Background(), request) })
			fault.Wait(tb)
		}
	}
	return release
}
