package redistest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/test/faultproxy"
)

// clock is the time that scripts read; nil means the server's own.
type clock struct{ now atomic.Pointer[time.Time] }

func (c *clock) set(now time.Time) { c.now.Store(&now) }

// rewriter gives tests control over scripts and waits without a hook in the product.
type rewriter struct {
	wire.Driver
	clock  *clock
	noWait *atomic.Bool
	proxy  *faultproxy.Proxy // may be nil
	refuse *atomic.Bool      // may be nil
}

// Send sends a script's source in place of its hash in two cases. While the clock
// is set, the source reads the time from an extra argument. While a fault is
// armed, it lets the proxy recognise the script, and keeps the fault from being
// spent on a NOSCRIPT.
func (r *rewriter) Send(ctx context.Context, commands []wire.Command) {
	if r.refuse != nil && r.refuse.Load() && !commands[0].IsProbe() {
		wire.Fail(commands, wire.NotSent(errs.ErrOverloaded))
		return
	}
	if last := &commands[len(commands)-1]; last.Wait > 0 && r.noWait.Load() {
		last.Args = []string{"WAIT", last.Args[1], "1"}
	}
	now := r.clock.now.Load()
	if now != nil || r.proxy != nil && r.proxy.Armed() {
		for i := range commands {
			if script := commands[i].Script; script != nil {
				args := slices.Clone(commands[i].Args)
				args[0], args[1] = script.Command(true)
				if now != nil {
					args[1] = withClock(script.Source)
					args = append(args, fmt.Sprint(now.Nanosecond()/1000), fmt.Sprint(now.Unix()))
				}
				commands[i].Args = args
			}
		}
	}
	r.Driver.Send(ctx, commands)
}

func withClock(source string) string {
	name, body, _ := strings.Cut(source, "\n")
	return name + "\nlocal test_time = {table.remove(ARGV), (table.remove(ARGV))} " +
		strings.ReplaceAll(body, "redis.call('TIME')", "test_time")
}
