package transport

import (
	"strconv"

	"github.com/redrally/redrally/internal/engine/wire"
)

// A run takes no more calls if that would pass either size. ElastiCache Serverless refuses
// a request of 4,000 arguments.
const (
	maxRunArguments = 3900
	maxRunCost      = 256 << 10
)

// merge is the calls that share one execution of a script.
type merge struct {
	calls                   []*call
	weight, arguments, cost int
}

func (m *merge) fits(c *call) bool {
	g := c.group
	return m.weight+c.weight <= g.MaxWeight && m.cost+c.cost <= maxRunCost &&
		len(g.Keys)+len(g.Args)+m.arguments+len(c.keys)+len(c.args) <= maxRunArguments
}

func (m *merge) add(c *call) {
	m.calls = append(m.calls, c)
	m.weight += c.weight
	m.arguments += len(c.keys) + len(c.args)
	m.cost += c.cost
}

// runKey is what calls must have in common to share a run.
type runKey struct {
	group *Group
	slot  uint16
}

// assemble turns calls into commands, and tells each call where to find its reply.
func assemble(calls []*call, slotted bool) []wire.Command {
	commands := make([]wire.Command, 0, len(calls))
	var open map[runKey]*merge
	for i, c := range calls {
		switch {
		case c.script == nil:
			c.command = len(commands)
			commands = append(commands, wire.Command{Key: c.key, Args: c.args})
		case c.group == nil || c.alone || len(calls) == 1:
			commands = appendRun(commands, calls[i:i+1])
		default:
			key := runKey{group: c.group}
			if slotted {
				key.slot = slot(c.key)
			}
			if open == nil {
				open = map[runKey]*merge{}
			}
			r := open[key]
			if r == nil {
				r = &merge{}
				open[key] = r
			} else if !r.fits(c) {
				commands = appendRun(commands, r.calls)
				*r = merge{calls: r.calls[:0]}
			}
			r.add(c)
		}
	}
	for _, r := range open {
		commands = appendRun(commands, r.calls)
	}
	return commands
}

func appendRun(commands []wire.Command, calls []*call) []wire.Command {
	first := calls[0]
	var sharedKeys, sharedArgs []string
	if first.group != nil {
		sharedKeys, sharedArgs = first.group.Keys, first.group.Args
	}
	keys, args, load := len(sharedKeys), len(sharedArgs), false
	for part, c := range calls {
		c.command, c.part = len(commands), part
		keys += len(c.keys)
		args += len(c.args)
		load = load || c.load
	}
	name, body := first.script.Command(load)

	all := make([]string, 0, 3+keys+args)
	all = append(all, name, body, strconv.Itoa(keys))
	all = append(all, sharedKeys...)
	for _, c := range calls {
		all = append(all, c.keys...)
	}
	all = append(all, sharedArgs...)
	for _, c := range calls {
		all = append(all, c.args...)
	}
	return append(commands, wire.Command{Key: first.key, Args: all, Script: first.script})
}
