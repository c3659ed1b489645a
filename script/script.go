package script

import (
	"cmp"
	"context"
	"errors"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/kit/lua"
	"github.com/redrally/redrally/internal/kit/pattern"
)

// maxMerged bounds the calls that share one run, during which Redis serves nobody else.
const maxMerged = 32

// Call is one use of a Script.
type Call struct {
	// Scope says whose keys the script sees, such as a player's or a shop's. A scope's keys
	// share a Cluster slot. It is any text of up to 256 bytes. Required.
	Scope string

	// ID makes the call safe to repeat: the script runs once for each name, scope and ID, and
	// every repeat gets the first answer. It is any text of up to 256 bytes. Make it where the
	// request begins, so that it is the same on each attempt.
	ID string

	// Args are the script's ARGV: up to 1,000 strings, of 1 MiB in all. A repeat must have the
	// same ones, so leave out what changes between attempts, such as the time.
	Args []string
}

// Script is a piece of Lua with its keys. It is safe for concurrent use.
type Script struct {
	handle  *pattern.Handle
	cfg     Config
	program program

	data, receipts    keys.Template
	withID, withoutID *transport.Group
	replySize         transport.ReplySize
}

// New returns a Script. It does no I/O, so a mistake in the Lua shows at the first call.
func New(c *redrally.Client, cfg Config) (*Script, error) {
	handle, err := pattern.Open(c, "script", cfg.Name)
	if err != nil {
		return nil, err
	}
	cfg = cfg.withDefaults()
	if err := cfg.validate(); err != nil {
		return nil, handle.Wrap(err)
	}
	s := &Script{
		handle: handle, cfg: cfg, program: newProgram(cfg.Source, cfg.ReadOnly),
		data:     handle.Keys.Template(keys.ScriptData, cfg.Space),
		receipts: handle.Keys.Template(keys.ScriptReceipt, cfg.Space),
	}
	if cfg.ReadOnly {
		s.cfg.WaitReplicas = 0
		s.withoutID = s.newGroup(transport.Repeatable, "0", maxMerged)
		return s, nil
	}
	s.withID = s.newGroup(transport.Repeatable, lua.Millis(cfg.DedupWindow), maxMerged)
	// These run one at a time. While a slot moves, a key that one call deletes would fail the
	// next in the midst of its script. A new receipt keeps the calls above out of such a slot.
	s.withoutID = s.newGroup(transport.Once, "0", 1)
	return s, nil
}

func (s *Script) newGroup(kind transport.Kind, window string, maxCalls int) *transport.Group {
	return &transport.Group{
		Kind: kind, Script: s.program.script, MaxWeight: maxCalls,
		Args: []string{lua.Int(len(s.cfg.Keys)), window, lua.Int(s.program.firstLine), lua.Int(s.program.lastLine)},
	}
}

// Do runs the script in one round trip, and returns what it returned. If the script refuses
// the error is a [*Refusal], and if it fails an [*Error]. A repeat of an ID gets the same answer
// without running it, or [ErrIDReused] if its Args differ.
//
// A reply may have 64 KiB if the call has an ID, and otherwise 4 MiB. A larger one is dropped
// with [redrally.ErrInvalid], though the script has run.
func (s *Script) Do(ctx context.Context, call Call) (_ Reply, err error) {
	ctx, span := s.handle.Begin(ctx, "do")
	defer span.Finish(&err)
	if err := s.check(call); err != nil {
		return Reply{}, err
	}
	request, fingerprint := s.request(call)
	r := lua.Read(s.handle.Do(ctx, request))
	receipt := r.Text()
	if err := r.Err(); err != nil {
		return Reply{}, s.program.explain(err)
	}
	reply, err := readReceipt(receipt, fingerprint)
	if _, refused := errors.AsType[*Refusal](err); refused {
		span.Status = "refused"
	}
	return reply, err
}

func (s *Script) check(call Call) error {
	if s.cfg.ReadOnly && call.ID != "" {
		return errs.Invalidf("Call.ID is set, but a ReadOnly script stores no answers; leave it empty")
	}
	size := 0
	for _, arg := range call.Args {
		size += len(arg)
	}
	return cmp.Or(
		errs.CheckText("Call.Scope", call.Scope, maxName),
		errs.CheckSize("Call.ID", call.ID, maxName),
		errs.CheckRange("the number of Call.Args", len(call.Args), 0, maxArgs),
		errs.CheckRange("the number of bytes in Call.Args", size, 0, maxArgBytes),
	)
}

// request also returns the fingerprint of the call's Args, which is empty if it has no ID.
func (s *Script) request(call Call) (_ transport.Request, fingerprint string) {
	group, names := s.withoutID, make([]string, 0, len(s.cfg.Keys)+1)
	for _, key := range s.cfg.Keys {
		names = append(names, s.data.Key(call.Scope, key))
	}
	if call.ID != "" {
		group, fingerprint = s.withID, fingerprintOf(call.Args)
		names = append(names, s.receipts.Key(call.Scope, receiptName(s.cfg.Name, call.ID)))
	} else if len(names) == 0 {
		names = append(names, s.data.Key(call.Scope, "")) // only to pick the node
	}
	args := append(make([]string, 0, 2+len(call.Args)), fingerprint, lua.Int(len(call.Args)))
	request := group.Call(1, names, append(args, call.Args...)...)
	return request.Learn(&s.replySize).Replicated(s.cfg.WaitReplicas, names[0]), fingerprint
}
