package ratelimit

import (
	"context"
	"embed"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/kit/lua"
)

// maxRunWeight keeps one run of a script to about a millisecond.
const maxRunWeight = 128

var (
	//go:embed scripts/*.lua
	scripts embed.FS

	decideScript = lua.MustLoad(scripts, "scripts/decide.lua")
	takeScript   = lua.MustLoad(scripts, "scripts/take.lua")
	undoScript   = lua.MustLoad(scripts, "scripts/undo.lua")

	// Each call carries its own limits, so the calls of all limiters can merge.
	writes = &transport.Group{Kind: transport.Once, Script: decideScript, MaxWeight: maxRunWeight}
	reads  = &transport.Group{Kind: transport.Repeatable, Script: decideScript, MaxWeight: maxRunWeight}
	takes  = &transport.Group{Kind: transport.Once, Script: takeScript, MaxWeight: 2 * maxRunWeight}
)

// askRedis puts a demand to Redis.
func (l *Limiter) askRedis(ctx context.Context, key string, d demand) (verdict, error) {
	p, names := l.plan, l.plan.keys(key)
	if p.takeOne != nil && d.isPlain() {
		args := p.takeOne
		if d.cost > 1 {
			args = p.rules[0].takeArgs(d.cost)
		}
		reply := lua.Read(l.handle.Try(ctx, names[0], takes.Call(1, names, args...)))
		switch debt := reply.Int(); {
		case reply.Err() != nil:
			return verdict{}, reply.Err()
		case debt != 0:
			return p.rules[0].takeVerdict(d.cost, debt), nil
		}
	}

	group, action := writes, "take"
	if d.peek {
		group, action = reads, "peek"
	}
	reply := lua.Read(l.handle.Try(ctx, names[0], group.Call(p.weight, names, p.decideArg(action, d)))).List()
	v := verdict{
		charged:   int(reply.Int()),
		wait:      time.Duration(reply.Int()) * time.Microsecond,
		tightest:  int(reply.Int()),
		remaining: int(reply.Int()),
		reset:     time.Duration(reply.Int()) * time.Microsecond,
	}
	if reply.Len() > 0 {
		v.reservation = l.readReservation(names, reply.List())
	}
	if err := reply.Err(); err != nil {
		return verdict{}, err
	}
	v.allowed = v.charged > 0 || v.wait == 0
	return v, nil
}

func (l *Limiter) readReservation(names []string, records *lua.Reply) *reservation {
	var args []string
	befores, afters := slices.Clone(names), slices.Clone(names)
	for i := range names {
		record := records.List()
		before, wholeAt, after := record.Text(), record.Text(), record.Text()
		args = append(args, l.plan.rules[i].letter, before, after, wholeAt)
		befores, afters = append(befores, before), append(afters, after)
	}
	undo := func(ctx context.Context) (bool, error) {
		request, done := l.handle.Expedite(transport.Eval(transport.Once, undoScript, names, args...), args, 0)
		defer done()
		reply := lua.Read(l.handle.Try(ctx, names[0], request))
		return reply.Flag(), reply.Err()
	}
	return &reservation{before: strings.Join(befores, "\n"), after: strings.Join(afters, "\n"), undo: undo}
}

// decideArg returns a call's argument to decide.lua.
func (p *plan) decideArg(action string, d demand) string {
	return action + " " + strconv.Itoa(d.cost) + " " + strconv.Itoa(max(d.cost, d.upTo)) + " " +
		lua.Int(microseconds(d.maxWait)) + p.text
}

// fitsTake reports whether take.lua can serve the rule.
func (r *rule) fitsTake() bool {
	return r.isBucket() && int64(r.quota) < maxDivisor/r.length
}

func (r *rule) takeArgs(cost int) []string {
	return []string{lua.Int(int64(cost)*r.length) + " " + lua.Int(int64(r.quota)*r.length) + " " + lua.Int(r.ticks)}
}

// takeVerdict works out what a reply of take.lua implies.
func (r *rule) takeVerdict(cost int, reply int64) verdict {
	debt := max(reply, -reply)
	room := int64(r.quota)*r.length - debt
	v := verdict{allowed: reply > 0, remaining: int(max(room, 0) / r.length), reset: r.duration(debt)}
	if v.allowed {
		v.charged = cost
	} else {
		v.wait = r.duration(int64(cost)*r.length - room)
	}
	return v
}

// duration rounds a bucket's ticks up to microseconds.
func (r *rule) duration(ticks int64) time.Duration {
	return time.Duration(ceilDiv(ticks, r.ticks)) * time.Microsecond
}
