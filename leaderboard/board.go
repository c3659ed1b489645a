package leaderboard

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/kit/lua"
	"github.com/redrally/redrally/internal/kit/pattern"
	"github.com/redrally/redrally/internal/kit/scores"
)

//go:embed scripts/*.lua
var scripts embed.FS

func script(name string) *lua.Script { return lua.MustLoad(scripts, "scripts/"+name+".lua") }

var (
	createScript  = script("create")
	sealScript    = script("seal")
	deleteScript  = script("delete")
	upgradeScript = script("upgrade")
	pruneScript   = script("prune")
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

	shards   []*shard
	settings string // all that is stored, for naming a mismatch
	readOnly bool   // it belongs to a [View]

	from, until time.Time // the times that a match may have
	seasonal    bool

	entryBytes atomic.Int64 // the mean in the last window that was read
}

// New returns a handle on the named board. It does no I/O: the board comes into
// being with its first write.
func New(c *redrally.Client, cfg Config) (*Board, error) {
	h, cfg, err := open(c, cfg)
	if err != nil {
		return nil, err
	}
	return newBoard(h, cfg, layout{keys: boardKeys(h.Keys, keys.Board, cfg.Name), parts: laterShards(h.Keys, cfg)}), nil
}

func open(c *redrally.Client, cfg Config) (*pattern.Handle, Config, error) {
	h, err := pattern.Open(c, "leaderboard", cfg.Name)
	if err != nil {
		return nil, cfg, err
	}
	cfg, err = cfg.withDefaults()
	return h, cfg, h.Wrap(err)
}

// layout says where a board is stored.
type layout struct {
	keys     []string // of the first shard
	parts    []string // that hold the other shards
	in       listing
	readOnly bool
}

func newBoard(h *pattern.Handle, cfg Config, l layout) *Board {
	stored := cfg.stored()
	b := &Board{
		h: h, cfg: cfg, encoding: newEncoding(cfg), readOnly: l.readOnly,
		shards:   []*shard{newShard(cfg, stored, l.keys, l.in, l.readOnly)},
		settings: strings.TrimSpace(stored + " " + l.in.schedule),
		from:     time.Unix(0, 0).UTC(), until: time.UnixMicro(scores.ExactLimit).UTC(),
	}
	// These shards have no series to check the schedule against, so it joins their settings.
	for _, part := range l.parts {
		names := boardKeys(h.Keys, keys.PartBoard, cfg.Name, part, cmp.Or(l.in.id, timeless))
		if l.in.schedule != "" {
			names = append(names, h.Keys.Key(keys.PartSeries.Bans, cfg.Name, part))
		}
		b.shards = append(b.shards, newShard(cfg, b.settings, names, l.in, l.readOnly))
	}
	return b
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
	return b.status(ctx, promptly)
}

// Create declares that the board is new, so that [Board.Status] can later tell a
// loss from emptiness. Call it once, when the game creates the board, and not at
// every start, which would hide a loss. Other calls work without it.
func (b *Board) Create(ctx context.Context) (err error) {
	ctx, span := b.h.Begin(ctx, "create")
	defer span.Finish(&err)
	if err := b.settle(ctx, promptly, true); err != nil {
		return err
	}
	return b.change(ctx, promptly, b.shards[:1], createScript)
}

// Seal makes the board refuse further results with [ErrSealed], for good. It can
// still be read, moderated and rebuilt. A sealed season is ready to be handed over.
// After an error, some shards may be sealed and others not: call it again.
func (b *Board) Seal(ctx context.Context) (err error) {
	ctx, span := b.h.Begin(ctx, "seal")
	defer span.Finish(&err)
	return b.seal(ctx, promptly)
}

func (b *Board) seal(ctx context.Context, send sender) error {
	if err := b.settle(ctx, send, true); err != nil && !errors.Is(err, errUnmade) {
		return err
	}
	return b.change(ctx, send, b.shards, sealScript)
}

// Delete removes the board with its settings, bans and memory of counted results,
// and interrupts its rebuild. Redis frees it in the background. The name can be
// used again at once. Of the stored settings, only Shards must agree with the handle's.
func (b *Board) Delete(ctx context.Context) (err error) {
	ctx, span := b.h.Begin(ctx, "delete")
	defer span.Finish(&err)
	if b.sharded() {
		if err := b.do(ctx, b.shards[0].repeatable(deleteScript, "1")).Err(); err != nil {
			return err
		}
	}
	return b.change(ctx, promptly, b.shards, deleteScript)
}

// change makes a change by hand, to the first shard last, since that speaks for them all.
// Such a call is sent only once, because a late copy could undo whatever was done after it.
func (b *Board) change(ctx context.Context, send sender, shards []*shard, script *lua.Script) error {
	requests := each(shards, func(s *shard) transport.Request { return s.replicated(s.request(transport.Once, script)) })
	if err := firstError(b.doAll(ctx, send, requests[1:])); err != nil {
		return err
	}
	return firstError(b.doAll(ctx, send, requests[:1]))
}

// Upgrade moves a board that release v1 made, or a handle with [Config.OldFormat], to the
// present format, which takes less memory. It takes an instant, and play may go on.
// Processes that still run v1 get [redrally.ErrInvalid] from the board afterwards.
// [Board.Void] and [Board.Import] upgrade a board too; nothing else does.
func (b *Board) Upgrade(ctx context.Context) (err error) {
	ctx, span := b.h.Begin(ctx, "upgrade")
	defer span.Finish(&err)
	if err := b.cfg.checkNewFormat("Upgrade"); err != nil {
		return err
	}
	return b.do(ctx, b.shards[0].replicated(b.shards[0].repeatable(upgradeScript))).Err()
}

// Prune frees the memory of the results that are older than the DedupWindow, in small steps.
// Every call on a board does a little of that, so only one that gets few calls needs it.
func (b *Board) Prune(ctx context.Context) (err error) {
	ctx, span := b.h.Begin(ctx, "prune")
	defer span.Finish(&err)
	for _, s := range b.shards {
		for more := true; more; {
			r := b.persist(ctx, s.repeatable(pruneScript))
			if more = r.Flag(); r.Err() != nil {
				return r.Err()
			}
		}
	}
	return nil
}

// replyBytes estimates the size of a reply that holds so many entries.
func (b *Board) replyBytes(entries int) int {
	const overhead = 48 // the score, and the protocol's own
	return entries * (overhead + int(b.entryBytes.Load()))
}
