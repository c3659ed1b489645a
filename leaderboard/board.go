package leaderboard

import (
	"context"
	"embed"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/kit/lua"
	"github.com/redrally/redrally/internal/kit/pattern"
	"github.com/redrally/redrally/internal/kit/run"
)

//go:embed scripts/*.lua
var scripts embed.FS

func script(name string) *lua.Script { return lua.MustLoad(scripts, "scripts/"+name+".lua") }

var (
	statusScript = script("status")
	createScript = script("create")
	sealScript   = script("seal")
	deleteScript = script("delete")
)

// Entry is a player's place on a board.
type Entry struct {
	Player     string
	Score      float64
	Rank       int64     // from 1
	AchievedAt time.Time // in UTC, to the microsecond; see [Mode] for which result's
	Tiebreak   int64
	Metadata   string // of the result that gave AchievedAt
}

// Board is a handle on one leaderboard. It is safe for concurrent use, and worth
// sharing: submissions through one handle that wait together run as one script.
type Board struct {
	h   *pattern.Handle
	cfg Config
	encoding

	keys, args []string // what every script is given first; see scripts/settings.lua
	settings   string   // all that is stored, for naming a mismatch
	submits    *transport.Group

	from, until time.Time // the times that a match may have
	seasonal    bool

	reads      readScripts
	entryBytes atomic.Int64 // the mean in the last window that was read
}

// readScripts are those of which a [View] has versions that never write.
type readScripts struct{ status, window *lua.Script }

// New returns a handle on the named board. It does no I/O: the board comes into
// being with its first write.
func New(c *redrally.Client, cfg Config) (*Board, error) {
	h, cfg, err := open(c, cfg)
	if err != nil {
		return nil, err
	}
	return newBoard(h, cfg, boardKeys(h.Keys, keys.Board, cfg.Name), ""), nil
}

func open(c *redrally.Client, cfg Config) (*pattern.Handle, Config, error) {
	h, err := pattern.Open(c, "leaderboard", cfg.Name)
	if err != nil {
		return nil, cfg, err
	}
	cfg, err = cfg.withDefaults()
	return h, cfg, h.Wrap(err)
}

func newBoard(h *pattern.Handle, cfg Config, names []string, season string) *Board {
	b := &Board{
		h: h, cfg: cfg, encoding: newEncoding(cfg), keys: names, settings: cfg.stored() + " " + season,
		args: []string{cfg.stored(), lua.Int(cfg.DedupWindow.Microseconds()), lua.Flag(cfg.Ties == TiesShared), season},
		from: time.Unix(0, 0).UTC(), until: time.UnixMicro(exactLimit).UTC(),
		reads: readScripts{statusScript, rangeScript},
	}
	b.submits = &transport.Group{
		Kind: transport.Repeatable, Script: submitScript, Keys: b.keys, Args: b.args, MaxWeight: runWeight,
	}
	return b
}

// runWeight is the number of results that one run of the submit script takes on.
const runWeight = 64

// bansKey is the index of the live board's bans among its keys.
const bansKey = 3

func boardKeys(space keys.Space, families keys.BoardFamilies, values ...string) []string {
	var names []string
	for _, side := range []keys.BoardSide{families.Live, families.Next} {
		for _, family := range []*keys.Family{side.Meta, side.Scores, side.Players, side.Bans, side.Marks, side.OldMarks} {
			names = append(names, space.Key(family, values...))
		}
	}
	return append(names, space.Key(families.Lease, values...))
}

// Status describes a board.
type Status struct {
	// Complete is true if Redis has kept the board since [Board.Create] or the last
	// [Board.Rebuild], even if it is empty. If it is false for a board that was given
	// either, Redis has lost all or part of it, whatever has been submitted since:
	// rebuild it. A season is also complete if its series was in Redis before it began.
	//
	// It does not notice the last few writes that a failover can lose; see
	// [Config.WaitReplicas].
	Complete   bool
	Sealed     bool
	Rebuilding bool
	Players    int64

	// Removed is true for a season that is gone because its [SeasonsConfig.Retention] is
	// over. It reads as empty, is not Complete, and needs no rebuild.
	Removed bool
}

// Status tells whether the board needs a rebuild, among other things.
func (b *Board) Status(ctx context.Context) (_ Status, err error) {
	ctx, span := b.h.Begin(ctx, "status")
	defer span.Finish(&err)
	return readStatus(b.eval(ctx, b.reads.status))
}

func readStatus(reply *lua.Reply) (Status, error) {
	r := reply.List()
	return Status{Players: r.Int(), Complete: r.Flag(), Sealed: r.Flag(), Rebuilding: r.Flag(), Removed: r.Flag()}, r.Err()
}

// Create declares that the board is new, so that [Board.Status] can later tell a
// loss from emptiness. Call it once, when the game creates the board, and not at
// every start, which would hide a loss. Other calls work without it.
func (b *Board) Create(ctx context.Context) error {
	return b.change(ctx, "create", createScript)
}

// Seal makes the board refuse further results with [ErrSealed], for good. It can
// still be read, moderated and rebuilt. A sealed season is ready to be handed over.
func (b *Board) Seal(ctx context.Context) error {
	return b.change(ctx, "seal", sealScript)
}

// Delete removes the board with its settings, bans and memory of counted results,
// and interrupts its rebuild. Redis frees it in the background. The name can be
// used again at once.
func (b *Board) Delete(ctx context.Context) error {
	return b.change(ctx, "delete", deleteScript)
}

// change makes a change by hand. Such a call is sent only once, because a late copy
// could undo whatever was done after it.
func (b *Board) change(ctx context.Context, action string, s *lua.Script, args ...string) (err error) {
	ctx, span := b.h.Begin(ctx, action)
	defer span.Finish(&err)
	return b.commit(ctx, b.request(transport.Once, s, args...)).Err()
}

// eval runs a script that may be sent again.
func (b *Board) eval(ctx context.Context, s *lua.Script, args ...string) *lua.Reply {
	return b.read(b.h.Do(ctx, b.request(transport.Repeatable, s, args...)))
}

// commit makes a write that the caller will rely on.
func (b *Board) commit(ctx context.Context, write transport.Request) *lua.Reply {
	return b.read(b.h.Do(ctx, b.replicated(write)))
}

// persist sends a step of long work, which an overload must delay and not end.
func (b *Board) persist(ctx context.Context, step transport.Request) *lua.Reply {
	return b.read(doWhenAdmitted(ctx, b.h, step))
}

func (b *Board) request(kind transport.Kind, s *lua.Script, args ...string) transport.Request {
	return transport.Eval(kind, s, b.keys, slices.Concat(b.args, args)...)
}

func (b *Board) replicated(write transport.Request) transport.Request {
	return write.Replicated(b.cfg.WaitReplicas, b.keys[0])
}

func (b *Board) read(reply wire.Value, err error) *lua.Reply {
	if err != nil {
		err = explain(err, b.settings)
	}
	return lua.Read(reply, err)
}

// replyBytes estimates the size of a reply that holds so many entries.
func (b *Board) replyBytes(entries int) int {
	const overhead = 48 // the score, and the protocol's own
	return entries * (overhead + int(b.entryBytes.Load()))
}

var overloadBackoff = run.Backoff{Min: 10 * time.Millisecond, Max: time.Second}

// doWhenAdmitted repeats a request for as long as it is refused with ErrOverloaded.
func doWhenAdmitted(ctx context.Context, h *pattern.Handle, request transport.Request) (wire.Value, error) {
	for refusals := 1; ; refusals++ {
		reply, err := h.Do(ctx, request)
		if !errors.Is(err, errs.ErrOverloaded) {
			return reply, err
		}
		if err := run.Sleep(ctx, overloadBackoff.Delay(refusals)); err != nil {
			return reply, err
		}
	}
}
