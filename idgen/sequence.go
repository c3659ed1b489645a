package idgen

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/pattern"
	"github.com/redrally/redrally/internal/kit/run"
)

const (
	defaultBlockSize = 100
	maxBlockSize     = 1_000_000_000

	defaultFetchTimeout = 10 * time.Second
	maxFetchTimeout     = time.Hour
	// fetchGrace is how long after its deadline a source may take to return its own error.
	fetchGrace = 100 * time.Millisecond
)

// SequenceConfig holds a Sequence's settings. Users of one sequence need not agree
// on any but its Name.
type SequenceConfig struct {
	// Name is the sequence, such as "guild". [NewSequence] requires it; elsewhere it
	// only appears in errors.
	Name string

	// BlockSize is how many numbers one fetch takes. A larger block means fewer
	// fetches, and a larger gap when a process ends. At most 10^9. Default: 100.
	BlockSize int64

	// FetchTimeout is the deadline of one fetch. From 1ms to 1h. Default: 10s.
	FetchTimeout time.Duration

	// WaitReplicas is how many replicas must confirm a block from Redis before it is
	// used, from 0 to 64. A failover to one of them then cannot repeat a number. An
	// unconfirmed block is dropped, with [redrally.ErrNotReplicated]. Every user of
	// the sequence must set it. [NewSequenceFrom] has no use for it. Default: 0.
	WaitReplicas int
}

// Block is Count consecutive numbers that start at First.
type Block struct {
	First, Count int64
}

func (b Block) end() int64 { return b.First + b.Count }

// BlockSource reserves a block that it will never give to anybody again, above those
// that it gave before. size is [SequenceConfig.BlockSize]; a source with a size of
// its own, such as a PostgreSQL sequence's increment, returns that many instead.
//
// One Sequence makes one call at a time, on a goroutine of its own. The call must
// return when ctx ends: until it does, the Sequence gets no other block. A panic in it
// becomes a [redrally.PanicError].
type BlockSource func(ctx context.Context, size int64) (Block, error)

// Sequence hands out short numbers from blocks, and fetches the next block when half
// of one is used. Its numbers increase, with gaps; those of several Sequences on one
// source are distinct, but interleave. It is safe for concurrent use.
type Sequence struct {
	cfg    SequenceConfig
	source BlockSource
	owner  background

	mu       sync.Mutex
	left     Block  // what remains of the block in use
	spare    Block  // the one after it, if that has been fetched
	lowWater int64  // fetch ahead when this many are left
	fetching *fetch // nil unless one is under way
	closed   bool
}

// fetch is one call of the source.
type fetch struct {
	cancel context.CancelFunc
	once   sync.Once
	done   chan struct{} // closed when the source has returned, or is overdue
	err    error         // set before done is closed
}

// answer wakes those who wait for the fetch. Only the first call counts.
func (f *fetch) answer(err error) {
	f.once.Do(func() {
		f.cancel()
		f.err = err
		close(f.done)
	})
}

// sourceKey marks the context of a Sequence's source.
type sourceKey struct{ sequence *Sequence }

// background runs a Sequence's fetches: a Client, or else [unowned].
type background interface {
	Go(work func(ctx context.Context)) error
	Life() context.Context
}

type unowned struct{}

func (unowned) Life() context.Context { return context.Background() }

func (u unowned) Go(work func(ctx context.Context)) error {
	go work(u.Life())
	return nil
}

// NewSequenceFrom returns a Sequence that takes its blocks from source, and needs no
// Redis. Close it before whatever source uses.
func NewSequenceFrom(source BlockSource, cfg SequenceConfig) (*Sequence, error) {
	if source == nil {
		return nil, named(cfg.Name, errs.Invalidf("the source of blocks is nil"))
	}
	return newSequence(source, cfg, unowned{})
}

func newSequence(source BlockSource, cfg SequenceConfig, owner background) (*Sequence, error) {
	cfg.BlockSize = cmp.Or(cfg.BlockSize, defaultBlockSize)
	cfg.FetchTimeout = cmp.Or(cfg.FetchTimeout, defaultFetchTimeout)
	if err := cmp.Or(
		errs.CheckRange("SequenceConfig.BlockSize", cfg.BlockSize, 1, maxBlockSize),
		errs.CheckRange("SequenceConfig.FetchTimeout", cfg.FetchTimeout, time.Millisecond, maxFetchTimeout),
		pattern.CheckReplicas(cfg.WaitReplicas),
	); err != nil {
		return nil, named(cfg.Name, err)
	}
	return &Sequence{cfg: cfg, source: source, owner: owner}, nil
}

// Next returns the next number. With none in hand it waits for a fetch, which all
// waiting callers share, and returns that fetch's error if it fails; the next call
// tries again. A caller whose ctx ends leaves the fetch running for the others.
func (s *Sequence) Next(ctx context.Context) (int64, error) {
	for ctx.Err() == nil {
		n, f, err := s.take()
		if f == nil {
			return n, named(s.cfg.Name, err)
		}
		if ctx.Value(sourceKey{s}) != nil {
			return 0, named(s.cfg.Name, errFetchCycle)
		}
		select {
		case <-ctx.Done():
		case <-f.done:
			if f.err != nil {
				return 0, named(s.cfg.Name, f.err)
			}
		}
	}
	return 0, named(s.cfg.Name, ctx.Err())
}

// take returns a number, an error, or the fetch to wait for.
func (s *Sequence) take() (int64, *fetch, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.ended(); err != nil {
		return 0, nil, err
	}
	if s.left.Count == 0 {
		if s.spare.Count == 0 {
			return 0, s.startFetch(), nil
		}
		s.left, s.spare, s.lowWater = s.spare, Block{}, s.spare.Count/2
	}
	n := s.left.First
	s.left.First++
	s.left.Count--
	if s.left.Count == s.lowWater {
		// Once for each block, so that a failing source is not asked at every call.
		s.startFetch()
	}
	return n, nil, nil
}

func (s *Sequence) ended() error {
	switch {
	case s.closed:
		return errGeneratorClosed
	case s.owner.Life().Err() != nil:
		return errs.ErrAfterClose
	}
	return nil
}

// startFetch returns the fetch that is under way, after starting one if none was.
func (s *Sequence) startFetch() *fetch {
	if s.fetching != nil {
		return s.fetching
	}
	ctx, cancel := context.WithTimeout(context.WithValue(s.owner.Life(), sourceKey{s}, true), s.cfg.FetchTimeout)
	f := &fetch{cancel: cancel, done: make(chan struct{})}
	if err := s.owner.Go(func(context.Context) { s.callSource(ctx, f) }); err != nil {
		f.answer(err)
		return f
	}
	s.fetching = f
	return f
}

func (s *Sequence) callSource(ctx context.Context, f *fetch) {
	overdue := time.AfterFunc(s.cfg.FetchTimeout+fetchGrace, func() { f.answer(s.timedOut("the source has not returned")) })
	var block Block
	run.Then(func() (err error) {
		block, err = s.source(ctx, s.cfg.BlockSize)
		return err
	}, func(err error, _ bool) {
		overdue.Stop()
		if err != nil && ctx.Err() != nil {
			err = s.timedOut(err.Error())
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if err = cmp.Or(s.ended(), err, s.check(block)); err == nil {
			s.spare = block
		}
		s.fetching = nil
		f.answer(err)
	})
}

// timedOut takes its cause as text, since waiters must not take it for the end of their
// own contexts.
func (s *Sequence) timedOut(cause string) error {
	err := fmt.Errorf("no block within SequenceConfig.FetchTimeout, %v: %s", s.cfg.FetchTimeout, cause)
	return errs.Mark(errs.ErrUnavailable, err)
}

// check refuses a block that is malformed, or that could repeat a number.
func (s *Sequence) check(b Block) error {
	switch {
	case b.First < 0 || b.Count < 1 || b.Count > math.MaxInt64-b.First:
		return errs.Invalidf("the source returned %+v; a block is one or more numbers from 0 to 2^63-2", b)
	case b.First < s.left.end():
		return errs.Invalidf("the source returned %+v, but its last block reached %d: it has gone back, or its blocks overlap",
			b, s.left.end()-1)
	}
	return nil
}

// Close cancels a fetch that is under way and waits for it, until its deadline at most.
// The numbers in hand are never used, and Next fails with [redrally.ErrClosed]. Closing
// twice is harmless.
func (s *Sequence) Close() error {
	s.mu.Lock()
	s.closed = true
	f := s.fetching
	s.mu.Unlock()
	if f != nil {
		f.cancel()
		<-f.done
	}
	return nil
}
