package transport

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/keys"
)

//go:embed barrier.lua
var barrierSource string

// Replicated returns r changed to succeed only once that many replicas have its
// effect, and all that came before it on its primary. If they do not confirm in
// time the error matches ErrNotReplicated. With no replicas it returns r.
//
// beside is one of the pattern's own keys in r's slot.
func (r Request) Replicated(replicas int, beside string) Request {
	r.replicas, r.beside = replicas, beside
	return r
}

// loadScripts sends each script's source with its first run in the batch. A NOSCRIPT
// would be seen only after the WAIT, which can use up the time for a second attempt.
func (b *batch) loadScripts() {
	var loaded []*wire.Script
	for _, command := range b.commands {
		if command.Script != nil && !slices.Contains(loaded, command.Script) {
			command.Args[0], command.Args[1] = command.Script.Command(true)
			loaded = append(loaded, command.Script)
		}
	}
}

// appendWait ends the batch with barriers and a WAIT, which leaves a quarter of
// the remaining time for the reply.
func (b *batch) appendWait(slotted bool) {
	first := keys.Barrier(b.calls[0].beside)
	b.firstBarrier = len(b.commands)
	b.appendBarrier(first)
	if slotted {
		// A slot that is moving refuses its barrier, which must not fail the calls of others.
		taken := slot(first)
		if i := slices.IndexFunc(b.calls, func(c *call) bool { return slot(c.beside) != taken }); i >= 0 {
			b.appendBarrier(keys.Barrier(b.calls[i].beside))
		}
	}
	wait := max(time.Until(b.deadline)*3/4, time.Millisecond)
	b.commands = append(b.commands, wire.Command{
		Key: first, Wait: wait,
		Args: []string{"WAIT", strconv.Itoa(b.lane.replicas), strconv.FormatInt(wait.Milliseconds(), 10)},
	})
}

func (b *batch) appendBarrier(key string) {
	b.commands = append(b.commands, wire.Command{Key: key, Args: []string{"EVAL", barrierSource, "1", key}})
}

// barrierFailure returns why the WAIT may not cover what c found already done, or nil.
func (b *batch) barrierFailure(c *call) error {
	barriers := b.commands[b.firstBarrier : len(b.commands)-1]
	for i := range barriers {
		if barriers[i].Err == nil {
			return nil
		}
	}
	if c.kind == Once && len(barriers) == 1 {
		// A Once that can run while its own slot moves writes, and WAIT covers that by itself.
		return nil
	}
	return barriers[0].Err
}

// replicasAnswered reports false of a batch whose time went on replicas that did not answer.
func (b *batch) replicasAnswered() bool {
	last := &b.commands[len(b.commands)-1]
	return last.Wait == 0 || last.Reply.Int >= int64(b.lane.replicas)
}

// confirm returns the result of a call that the primary has answered.
func (b *batch) confirm(c *call, answer Result) Result {
	wait := &b.commands[len(b.commands)-1]
	failure := cmp.Or(b.barrierFailure(c), wait.Err)
	switch {
	case lacksWait(wait.Err):
		t := b.lane.node.transport
		t.logNoWait.Do(func() { t.logger.Error("redrally: "+noWait, "error", wait.Err) })
		return Result{Err: errs.Mark(errOwn, fmt.Errorf("%w: %s: %s", errs.ErrNotReplicated, noWait, wait.Err.Error()))}
	case failure != nil:
		// Only its text is kept: it says nothing of whether c ran.
		return Result{Err: fmt.Errorf("%w: %s", errs.ErrNotReplicated, failure.Error())}
	case wait.Reply.Int < int64(c.replicas):
		short := fmt.Errorf("%w: %d of %d answered in time", errs.ErrNotReplicated, wait.Reply.Int, c.replicas)
		return Result{Err: errs.Mark(errOwn, short)}
	}
	return answer
}

const noWait = "the server refuses WAIT, which Config.WaitReplicas needs; allow the command, or set that to 0"

// lacksWait reports whether err, from a WAIT, says that the server has no such command for
// this user. Hosted services each word that in their own way, so it tells the other replies.
func lacksWait(err error) bool {
	code, detail := wire.Reason(err)
	return code != "" && !slices.Contains(passing, code) && !slices.Contains(lasting, code) &&
		!strings.Contains(detail, "replica")
}
