package ratelimit_test

import (
	"context"
	"fmt"
	"math/big"
	"math/rand/v2"
	"sort"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/ratelimit"
)

// A model says only what is in use at a time, in exact fractions. Waits are found by
// searching that, so they share no formula with the scripts. Times are microseconds.
type model interface {
	used(at int64) *big.Rat // nil if nothing may pass at that time
	take(at int64, cost int)
	refund(now int64, cost int)
}

func whole(n int) *big.Rat { return big.NewRat(int64(n), 1) }

type bucketModel struct {
	rate *big.Rat // tokens in a microsecond
	debt *big.Rat
	at   int64
}

func (m *bucketModel) owed(at int64) *big.Rat {
	earned := new(big.Rat).Mul(m.rate, big.NewRat(at-m.at, 1))
	return earned.Sub(m.debt, earned)
}

func (m *bucketModel) used(at int64) *big.Rat {
	if owed := m.owed(at); owed.Sign() > 0 {
		return owed
	}
	return whole(0)
}

func (m *bucketModel) take(at int64, cost int) {
	m.debt, m.at = new(big.Rat).Add(m.used(at), whole(cost)), at
}

// reserve is take, except that a bucket that filled in the last microsecond before
// the slot keeps what it earned in the rest of it.
func (m *bucketModel) reserve(at int64, cost int) {
	if m.owed(at-1).Sign() <= 0 {
		m.take(at, cost)
		return
	}
	m.debt, m.at = new(big.Rat).Add(m.owed(at), whole(cost)), at
}

func (m *bucketModel) refund(now int64, cost int) { m.take(now, -cost) }

type windowModel struct {
	length int64
	slides bool
	counts map[int64]int
	latest int64
}

func (m *windowModel) used(at int64) *big.Rat {
	n := at / m.length
	if n < m.latest {
		return nil
	}
	used := whole(m.counts[n])
	if m.slides {
		weight := big.NewRat(m.length-at%m.length, m.length)
		used.Add(used, weight.Mul(weight, whole(m.counts[n-1])))
	}
	return used
}

func (m *windowModel) take(at int64, cost int) {
	m.latest = at / m.length
	m.counts[m.latest] += cost
}

func (m *windowModel) refund(now int64, cost int) {
	for _, n := range []int64{now / m.length, now/m.length - 1} {
		back := min(cost, m.counts[n])
		m.counts[n] -= back
		cost -= back
	}
}

type logModel struct {
	length int64
	times  []int64 // one for each unit of cost
}

func (m *logModel) used(at int64) *big.Rat {
	count := 0
	for _, time := range m.times {
		if time > at {
			return nil
		}
		if at-time < m.length {
			count++
		}
	}
	return whole(count)
}

func (m *logModel) take(at int64, cost int) {
	for range cost {
		m.times = append(m.times, at)
	}
}

func (m *logModel) refund(_ int64, cost int) { m.times = m.times[:max(len(m.times)-cost, 0)] }

// modelled is one counter, under the quotas of a small and a large plan.
type modelled struct {
	model
	limits [2]ratelimit.Limit
	member string
}

func randomCounter(random *rand.Rand, algorithm int, scale int) modelled {
	period := time.Hour + time.Duration(random.Int64N(int64(30*day))).Truncate(time.Microsecond)
	if random.IntN(2) == 0 {
		period = period.Truncate(time.Hour)
	}
	if algorithm == 3 {
		scale = 1
	}
	var m modelled
	rate, quota := 1+random.IntN(20*scale), 1+random.IntN(12*scale)
	rate = max(rate, quota/4)
	for plan, quota := range []int{quota, 2 * quota} {
		switch length := period.Microseconds(); algorithm {
		case 0:
			m.limits[plan] = ratelimit.TokenBucket(rate, period, quota)
			m.model = &bucketModel{rate: big.NewRat(int64(rate), length), debt: whole(0)}
		case 1:
			m.limits[plan] = ratelimit.SlidingWindow(quota, period)
			m.model = &windowModel{length: length, slides: true, counts: map[int64]int{}}
		case 2:
			m.limits[plan] = ratelimit.FixedWindow(quota, period)
			m.model = &windowModel{length: length, counts: map[int64]int{}}
		default:
			m.limits[plan] = ratelimit.SlidingLog(quota, period)
			m.model = &logModel{length: length}
		}
	}
	return m
}

func (m modelled) remaining(plan int, at int64) int {
	used := m.used(at)
	if used == nil {
		return 0
	}
	left := new(big.Rat).Sub(whole(m.limits[plan].Quota()), used)
	return max(int(new(big.Int).Div(left.Num(), left.Denom()).Int64()), 0)
}

func (m modelled) wait(plan int, now int64, cost int) time.Duration {
	if m.remaining(plan, now) >= cost {
		return 0
	}
	steps := sort.Search(1<<51, func(d int) bool { return m.remaining(plan, now+int64(d)) >= cost })
	return time.Duration(steps) * time.Microsecond
}

// timeline is one key's counters, in Redis and in the model.
type timeline struct {
	keys     []string // those seen so far
	leaves   []func() // one for each waiter
	env      *redistest.Env
	proxy    *faultproxy.Proxy
	key      string
	counters []modelled
	views    [2]*ratelimit.Limiter
	now      int64
	reserved int64 // the last slot handed out
}

func (tl *timeline) wait(plan, cost int) (longest time.Duration) {
	for _, c := range tl.counters {
		longest = max(longest, c.wait(plan, tl.now, cost))
	}
	return longest
}

func (tl *timeline) decision(plan int, wait time.Duration) ratelimit.Decision {
	d := ratelimit.Decision{Allowed: wait == 0, RetryAfter: wait}
	for i, c := range tl.counters {
		left, reset := c.remaining(plan, tl.now), c.wait(plan, tl.now, c.limits[plan].Quota())
		if i == 0 || left < d.Remaining || left == d.Remaining && reset > d.ResetAfter {
			d.Remaining, d.ResetAfter, d.Limit, d.Member = left, reset, c.limits[plan], c.member
		}
	}
	return d
}

// reserve has a waiter take a slot, which it keeps until the timeline ends.
func (tl *timeline) reserve(t *testing.T, plan, cost int, wait time.Duration) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	held, result := tl.proxy.HoldReply(faultproxy.Script("decide.lua")), make(chan error)
	go func() { result <- tl.views[plan].WaitN(ctx, tl.key, cost) }()
	held.Release(t)
	tl.leaves = append(tl.leaves, func() {
		cancel()
		if err := redistest.Receive(t, result); err != nil { // a slot that was near may have come
			require.ErrorIs(t, err, context.Canceled)
		}
	})
	tl.reserved = tl.now + wait.Microseconds()
	for _, c := range tl.counters {
		if bucket, ok := c.model.(*bucketModel); ok {
			bucket.reserve(tl.reserved, cost)
		} else {
			c.take(tl.reserved, cost)
		}
	}
}

// step makes one random call and returns the model's decision and Redis's.
func (tl *timeline) step(t *testing.T, random *rand.Rand, canWait bool) (want, got ratelimit.Decision) {
	t.Helper()
	plan := random.IntN(5) / 4
	quota := tl.counters[0].limits[plan].Quota()
	for _, c := range tl.counters {
		quota = min(quota, c.limits[plan].Quota())
	}
	cost := 1 + random.IntN(1+random.IntN(quota))
	switch wait, roll := tl.wait(plan, cost), random.IntN(10); {
	case roll == 0 && tl.now >= tl.reserved:
		require.NoError(t, tl.views[plan].Refund(t.Context(), tl.key, cost))
		for _, c := range tl.counters {
			c.refund(tl.now, cost)
		}
	case roll == 1 && wait > 0 && canWait:
		tl.reserve(t, plan, cost, wait)
	case roll > 2:
		if wait == 0 {
			for _, c := range tl.counters {
				c.take(tl.now, cost)
			}
		}
		return tl.decision(plan, wait), take(t, tl.views[plan], tl.key, cost)
	}
	return tl.decision(plan, tl.wait(plan, 1)), peek(t, tl.views[plan], tl.key)
}

// persist stops the keys' TTLs, which run on the real clock while the test's stands still.
func (tl *timeline) persist(t *testing.T) {
	t.Helper()
	if len(tl.keys) < len(tl.counters) {
		tl.keys = tl.env.AllKeys(t)
	}
	for _, key := range tl.keys {
		require.NoError(t, tl.env.Admin.Persist(t.Context(), key).Err())
	}
}

func TestEveryAlgorithmMatchesItsModel(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	const timelines, steps = 24, 40
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		client, proxy := env.FaultyClient(t)
		base := open(t, client, ratelimit.Config{OnOutage: ratelimit.FailClosed, MaxWait: 40 * year}, ratelimit.FixedWindow(1, day))
		for n := range timelines {
			seed := uint64(n)
			if env.Server == redistest.Cluster {
				seed += timelines
			}
			// A stall may outlast the shortest TTL, which voids that attempt.
			redistest.Eventually(t, "a timeline runs with no stall", func() bool {
				env.LoseData(t)
				return runTimeline(t, &timeline{env: env, proxy: proxy}, base, seed, steps)
			})
		}
	})
}

// runTimeline plays each algorithm alone for most seeds, and for the rest a mix of
// two on the key and, in half of those, one on a member.
func runTimeline(t *testing.T, tl *timeline, base *ratelimit.Limiter, seed uint64, steps int) (valid bool) {
	t.Helper()
	random := rand.New(rand.NewPCG(seed, 0))
	scale, kind := []int{1, 1, 1000, 80_000_000}[seed/6%4], int(seed%6)
	tl.key, tl.now = fmt.Sprint("seed", seed), origin.UnixMicro()+random.Int64N(1e12)
	tl.counters = []modelled{randomCounter(random, kind, scale)}
	if kind >= 4 {
		order := random.Perm(4)
		tl.counters = []modelled{randomCounter(random, order[0], scale), randomCounter(random, order[1], scale)}
	}
	member := randomCounter(random, random.IntN(4), scale)
	for plan := range tl.views {
		var limits []ratelimit.Limit
		for _, c := range tl.counters {
			limits = append(limits, c.limits[plan])
		}
		tl.views[plan] = base.WithLimits(limits...)
		if kind == 5 {
			tl.views[plan] = tl.views[plan].WithMember("amy", member.limits[plan])
		}
	}
	if member.member = "amy"; kind == 5 {
		tl.counters = append(tl.counters, member)
	}

	defer func() {
		for _, leave := range tl.leaves {
			leave()
		}
	}()
	for step := range steps {
		tl.env.SetTime(time.UnixMicro(tl.now))
		started := time.Now()
		want, got := tl.step(t, random, kind != 5)
		if tl.persist(t); time.Since(started) > time.Second {
			return false
		}
		require.Equal(t, want, got, "seed %d, step %d, limits %v", seed, step, tl.views[0].Limits())

		// Boundaries are where the bugs are, so the clock often lands on or beside one.
		switch edge := max(want.RetryAfter, want.ResetAfter*time.Duration(random.IntN(2))).Microseconds(); random.IntN(6) {
		case 0:
			tl.now += max(edge+random.Int64N(3)-1, 0)
		case 1, 2:
			tl.now += random.Int64N(want.Limit.Window().Microseconds()/4 + 1)
		}
	}
	return true
}
