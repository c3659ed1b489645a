package leaderboard

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/lua"
	"github.com/redrally/redrally/internal/kit/run"
	"github.com/redrally/redrally/internal/kit/scores"
)

var importScript = script("import")

// Import adds totals from elsewhere to the board while play goes on, each as one more result of
// its player. id names the import, in up to 256 bytes. A player's total counts once for that ID,
// so after an error or a crash, call Import again with all the totals, in any order. Once it has
// returned nil, a call with the same ID does nothing, however much later.
//
// Totals may be of any age, but must lie within a season's board. A banned player's counts unseen.
// A rebuild keeps only what its source has, so put the totals there too; it ends an unfinished
// import, whose ID then gets [redrally.ErrInvalid]. The error may also be [ErrSealed] or
// [ErrRebuilding]. While the process is overloaded it waits. Import moves a board to the present
// format, as [Board.Upgrade] does.
func (b *Board) Import(ctx context.Context, id string, totals iter.Seq2[Total, error]) (err error) {
	ctx, span := b.h.Begin(ctx, "import")
	defer span.Finish(&err)
	if err := cmp.Or(b.cfg.checkNewFormat("Import"), errs.CheckText("the import's ID", id, scores.MaxID)); err != nil {
		return err
	}
	if totals == nil {
		return errs.Invalidf("the totals are a nil sequence")
	}
	im := importer{board: b, id: id, steps: make([]int64, len(b.shards))}
	if err := im.stepAll(ctx, false); err != nil || slices.Max(im.steps) == finished {
		return err
	}
	rows := newBatcher(b)
	err = run.Call(func() error {
		return feed(ctx, rows, "the totals", totals, func(t Total) error { return rows.addTotal(id, t) }, im.send)
	})
	// A source may answer the end of its context by stopping early, without an error.
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	return im.stepAll(ctx, true)
}

// finished is a shard's count of steps once the import is done there.
const finished = -1

// importer is one call of Import.
type importer struct {
	board *Board
	id    string
	steps []int64 // the count that each shard last gave, by which it notices that it has lost some
}

func (im importer) request(shard int, finish bool, rows []string) transport.Request {
	args := slices.Concat([]string{im.id, lua.Int(im.steps[shard]), lua.Flag(finish)}, rows)
	return im.board.shards[shard].repeatable(importScript, args...)
}

// stepAll begins or finishes the import on every shard.
func (im importer) stepAll(ctx context.Context, finish bool) error {
	requests := make([]transport.Request, len(im.steps))
	for i, s := range im.board.shards {
		requests[i] = s.replicated(im.request(i, finish, nil))
	}
	replies := im.board.write(ctx, patiently, requests)
	for i, reply := range replies {
		im.steps[i] = reply.Int()
	}
	return firstError(replies)
}

func (im importer) send(ctx context.Context, shard int, rows []string) *lua.Reply {
	reply := im.board.persist(ctx, im.request(shard, false, rows))
	if !reply.Is(wire.Int) {
		return reply
	}
	im.steps[shard] = reply.Int()
	return nil
}
