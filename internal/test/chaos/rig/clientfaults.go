package rig

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/redrally/redrally/internal/test/chaos/workload"
	"github.com/redrally/redrally/internal/test/faultproxy"
)

// strike does a step to one client or, as often, to the connections of all. A fault that
// meets no traffic, because a server is down, is tried again.
func (c *clients) strike(ctx context.Context, step Step, fault *workload.Fault) error {
	random := step.random()
	victim := random.IntN(seatCount)
	seats, whom := c.seats[victim:victim+1], c.seats[victim].process.String()
	if step.Kind == workload.KilledClient {
		fault.Process, fault.Effect = seats[0].process.orders.Process, whom
		err := seats[0].process.kill()
		workload.Sleep(ctx, step.For)
		c.start(seats[0])
		return err
	}
	if random.IntN(2) == 0 {
		seats, whom = c.seats, "all processes"
	}
	attempt := map[workload.Kind]func(context.Context, []*seat, time.Duration, *rand.Rand) int64{
		workload.DroppedReplies:    dropReplies,
		workload.LateRequests:      c.delayRequests,
		workload.FrozenConnections: freeze,
		workload.CutConnections:    cut,
		workload.SilentConnections: silenceConnections,
		workload.LongLink:          lengthen,
		workload.NarrowLink:        narrow,
		workload.Overload:          c.overload,
	}[step.Kind]
	return await(ctx, func() error {
		hits := attempt(ctx, seats, step.For, random)
		if fault.Effect = fmt.Sprintf("%d, of %s", hits, whom); hits == 0 {
			return errors.New("it met no traffic")
		}
		return nil
	})
}

// dropReplies returns how many it dropped.
func dropReplies(ctx context.Context, seats []*seat, d time.Duration, random *rand.Rand) (hits int64) {
	var faults []*faultproxy.Fault
	for _, s := range seats {
		faults = append(faults, s.proxy.DropReplies(faultproxy.OneIn(10, random.Uint64())))
	}
	workload.Sleep(ctx, d)
	for i, s := range seats {
		s.proxy.Disarm()
		hits += faults[i].Hits()
	}
	return hits
}

// delayRequests holds some requests back, while their senders either wait or are cut off
// and send them again. It returns how many of them Redis ran afterwards.
func (c *clients) delayRequests(ctx context.Context, seats []*seat, d time.Duration, random *rand.Rand) (hits int64) {
	const rounds = 6
	var held []*faultproxy.Fault
	for range rounds {
		s := seats[random.IntN(len(seats))]
		fault, cutOff := s.proxy.HoldRequest(faultproxy.Any), random.IntN(4) > 0
		held = append(held, fault)
		workload.Sleep(ctx, d/rounds/2)
		if s.proxy.Disarm(); cutOff && fault.Hits() > 0 {
			fault.CutClient(c.tb)
		}
	}
	workload.Sleep(ctx, d/2)
	for _, fault := range held {
		if answered := fault.LetGo(); fault.Hits() > 0 {
			select {
			case <-answered:
				hits++
			case <-time.After(workload.Timeout): // its server has gone meanwhile
			}
		}
	}
	return hits
}

// during keeps a fault on the seats' proxies for d, and returns how many requests ran into it.
func during(ctx context.Context, seats []*seat, d time.Duration, begin, end func(*faultproxy.Proxy)) (hits int64) {
	for _, s := range seats {
		begin(s.proxy)
		hits -= s.proxy.Requests()
	}
	workload.Sleep(ctx, d)
	for _, s := range seats {
		hits += s.proxy.Requests()
		end(s.proxy)
	}
	return hits
}

func freeze(ctx context.Context, seats []*seat, d time.Duration, _ *rand.Rand) int64 {
	return during(ctx, seats, d, func(p *faultproxy.Proxy) { p.Freeze() }, (*faultproxy.Proxy).Thaw)
}

func lengthen(ctx context.Context, seats []*seat, d time.Duration, random *rand.Rand) int64 {
	rtt := time.Duration(20+random.IntN(80)) * time.Millisecond
	return during(ctx, seats, d, func(p *faultproxy.Proxy) { p.Delay(rtt) }, func(p *faultproxy.Proxy) { p.Delay(0) })
}

func narrow(ctx context.Context, seats []*seat, d time.Duration, random *rand.Rand) int64 {
	rate := (10 + random.IntN(90)) << 10
	return during(ctx, seats, d, func(p *faultproxy.Proxy) { p.Limit(rate) }, func(p *faultproxy.Proxy) { p.Limit(0) })
}

// silenceConnections returns how many there were. They stay silent until their clients give them up.
func silenceConnections(ctx context.Context, seats []*seat, d time.Duration, _ *rand.Rand) (hits int64) {
	for _, s := range seats {
		hits += int64(s.proxy.Connections())
		s.proxy.Silence()
	}
	workload.Sleep(ctx, d)
	return hits
}

// cut closes all connections a few times, and returns how many there were.
func cut(ctx context.Context, seats []*seat, d time.Duration, _ *rand.Rand) (hits int64) {
	const rounds = 3
	for range rounds {
		for _, s := range seats {
			hits += int64(s.proxy.Connections())
			s.proxy.Cut()
		}
		workload.Sleep(ctx, d/rounds)
	}
	return hits
}
