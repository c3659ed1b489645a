package stream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/redrally/redrally/internal/engine/pubsub"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/lua"
	"github.com/redrally/redrally/internal/kit/run"
)

const (
	minFetch      = 16
	maxFetch      = 512
	maxFetchBytes = 4 << 20
	// leavingTries is how many failed exchanges a feed makes before it leaves
	// without handing back.
	leavingTries = 3
	fromTheStart = "-"
)

var (
	exchangeBackoff = run.Backoff{Min: 20 * time.Millisecond, Max: time.Second}

	errVanished = errs.DataLostf("an unfinished entry was removed from the stream by someone else, and is lost")
	errCrashed  = errors.New("a message that kept crashing its worker is now a dead letter")
)

// feed is a session's link to one partition. It makes one exchange at a time, so
// that Redis sees its reports in order and each reply describes a known state.
type feed struct {
	s         *session
	partition *partition
	scope     scope
	wake      chan struct{}

	// Used by the feed's goroutine alone.
	sequence int
	answered int    // the sequence of the last request that was
	start    string // where the group starts if it has to be made
	failures int    // in a row

	// The rest is guarded by the session's mutex.
	tasks             map[string]*task // by entry ID
	running, heldBack int
	reports           []report
	busy              bool // in an exchange, or in the pause after a failed one

	term      string    // see group.lua; only the feed's goroutine changes it
	assigned  bool      // the partition is this session's to work
	owns      bool      // the feed is working it
	yielding  bool      // it is finishing what runs, to release the rest
	owes      bool      // Redis may have entries pending for it
	sureUntil time.Time // until when nobody else can have taken them
	lapse     *time.Timer
	cursor    string // where to go on re-reading pending entries; empty if there is no need

	more, claim       bool // there may be new entries; abandoned ones
	nextBeat, nextDue time.Time
	backlogged        bool // the last fetch filled its room
	appetite          int  // the most to fetch at once
	retriesFirst      bool // alternates, so that neither retries nor new entries starve
}

func (s *session) newFeed(p *partition) *feed {
	mode := "unordered"
	if s.cfg.Ordered {
		mode = "ordered"
	}
	scope := s.stream.groupScope(p, s.cfg.Group)
	scope.args = append(scope.args,
		s.name, mode, lua.Millis(s.cfg.ClaimAfter), strconv.Itoa(s.cfg.MaxAttempts), lua.Flag(s.stream.cfg.RedisKey != ""))
	return &feed{
		s: s, partition: p, scope: scope, wake: make(chan struct{}, 1), start: position(s.cfg.StartAt),
		tasks: map[string]*task{}, assigned: !s.cfg.Ordered,
		appetite: min(max(s.capacity()/len(s.stream.partitions), minFetch), maxFetch),
	}
}

// run exchanges with Redis until the session has left, or a setting proves wrong.
func (f *feed) run(ctx context.Context) error {
	defer f.close()
	timer := time.NewTimer(f.s.tick)
	defer timer.Stop()
	for triesLeft := leavingTries; ; {
		req, pause := f.plan(time.Now())
		if req == nil {
			timer.Reset(pause)
			select {
			case <-f.wake:
			case <-timer.C:
			}
			continue
		}
		res, err := f.exchange(ctx, req)
		if err == nil {
			if req.last && req.tenure == tenureRelease && !res.owns {
				return nil
			}
			continue
		}
		if errors.Is(err, errs.ErrInvalid) {
			return err
		}
		if req.last {
			if triesLeft--; triesLeft == 0 || ctx.Err() != nil {
				return f.debt(err)
			}
			f.failures = 1
		}
		f.pause(timer, req.last)
	}
}

// pause waits after a failure, but not once the session has begun to leave.
func (f *feed) pause(timer *time.Timer, alreadyLeaving bool) {
	timer.Reset(min(exchangeBackoff.Delay(f.failures), f.s.tick))
	for {
		f.s.mu.Lock()
		hurry := f.s.stage == leaving && !alreadyLeaving
		f.s.mu.Unlock()
		if hurry {
			return
		}
		select {
		case <-f.wake:
		case <-timer.C:
			return
		}
	}
}

// debt returns an error if the feed leaves entries behind because of cause.
func (f *feed) debt(cause error) error {
	f.s.mu.Lock()
	defer f.s.mu.Unlock()
	if !f.owes && len(f.reports) == 0 {
		return nil
	}
	return errs.Mark(errs.ErrUnavailable,
		fmt.Errorf("could not hand back its messages, which others will take over after ClaimAfter: %s", cause.Error()))
}

func (f *feed) close() {
	f.s.mu.Lock()
	defer f.s.mu.Unlock()
	f.busy = true
	f.disown()
}

// plan returns the next request or, if there is nothing to say, how long to wait.
func (f *feed) plan(now time.Time) (*request, time.Duration) {
	s := f.s
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.offerRoom()

	f.busy = false
	beat := !now.Before(f.nextBeat)
	if beat {
		f.more, f.claim = true, !s.cfg.Ordered
	}
	wanted := f.assigned && s.accepting()
	f.yielding = f.owns && (f.yielding || !wanted)
	if f.yielding || beat {
		f.giveBack(now)
	}
	req := request{
		sent: now, last: s.stage == leaving, reports: affordable(f.reports),
		active: s.accepting(), beat: beat,
	}
	urgent := beat || req.last || len(req.reports) > 0
	want := 0
	switch parting := f.yielding || !wanted; {
	case len(req.reports) < len(f.reports):
		// Reports go first. Fetching could outrun them without bound, and reading
		// again would bring back entries that are done with.
		req.tenure = tenureHold
	case parting && f.running > 0 && !req.last:
		req.tenure = tenureHold
	case parting:
		req.tenure = tenureRelease
		urgent = urgent || f.yielding
	case f.owns:
		req.tenure, req.cursor = tenureHold, f.cursor
		urgent = urgent || f.cursor != ""
		want = f.want(now)
	default:
		req.tenure, req.cursor, req.beat = tenureAcquire, fromTheStart, true
		want = f.want(now)
	}
	if req.room = s.reserve(f, want); req.room > 0 {
		f.shareRoom(&req)
	} else if !urgent {
		return nil, f.idleFor(now)
	}
	f.busy = true
	if req.beat {
		f.nextBeat = now.Add(s.tick)
	}
	return new(req), 0
}

// want returns how many entries are worth asking for.
func (f *feed) want(now time.Time) int {
	switch {
	case f.more && f.heldBack < f.s.cfg.MaxHeld, f.claim, f.owns && !now.Before(f.nextDue):
		if f.failures > 0 {
			return 1 // a node that is down must not tie up the room
		}
		// Taking half the room at a time lets handlers run while the next half is fetched.
		return min(f.appetite, max(f.s.capacity()/2, f.s.batchSize, minFetch))
	default:
		return 0
	}
}

func (f *feed) shareRoom(req *request) {
	req.mostNew = req.room
	if f.s.cfg.Ordered {
		req.mostNew = min(req.room, f.s.cfg.MaxHeld-f.heldBack)
	}
	req.mostRetries = req.room
	if f.retriesFirst = !f.retriesFirst; !f.retriesFirst && req.mostNew > 0 {
		req.mostRetries /= 2
	}
	// With a heartbeat first, the feed cannot claim its own entries.
	req.claim, req.beat = f.claim, req.beat || f.claim
	req.direct = f.backlogged && !f.s.cfg.Ordered && !req.beat && req.cursor == "" && req.sent.Before(f.nextDue)
	f.more, f.claim = false, false
}

func (f *feed) idleFor(now time.Time) time.Duration {
	pause := f.nextBeat.Sub(now)
	if f.nextDue.After(now) {
		pause = min(pause, f.nextDue.Sub(now))
	}
	return pause
}

// exchange sends a request and acts on the answer.
func (f *feed) exchange(ctx context.Context, req *request) (*response, error) {
	s := f.s
	res, err := f.send(ctx, req)
	if err != nil {
		return nil, f.fail(req, err)
	}
	if f.failures > 0 && f.partition.index == 0 {
		s.log.Info("redrally: the worker has reached Redis again")
	}
	f.failures, f.start, f.answered = 0, "", f.sequence
	f.apply(req, res, time.Now())
	if res.lastID != "" {
		s.waitAfter(res.lastID)
	}
	for _, id := range res.vanished {
		s.report(slog.LevelError, "lost", errVanished, slog.String("entry", id), slog.Int("partition", f.partition.index))
	}
	for _, id := range res.crashed {
		s.report(slog.LevelWarn, "crashed", errCrashed, slog.String("entry", id), slog.Int("partition", f.partition.index))
	}
	f.reportLosses(ctx, res.notices)
	return res, nil
}

// fail assumes that the request ran and took entries, and returns err.
func (f *feed) fail(req *request, err error) error {
	s := f.s
	if f.failures++; f.failures == 2 && !req.last {
		s.log.Warn("redrally: the worker cannot use Redis, and will keep trying", "partition", f.partition.index, "error", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reserved -= req.room
	if code, _ := wire.Reason(err); code == "BEHIND" {
		f.enterTerm("")
		f.answered = 0
	}
	f.cursor, f.nextBeat = fromTheStart, time.Time{}
	s.offerRoom()
	return err
}

func (f *feed) report(r report) {
	f.reports = append(f.reports, r)
	pubsub.Signal(f.wake)
}

func (f *feed) retry(t *task, r record, delay time.Duration) {
	f.report(report{task: t, verb: verbRetry, state: r.text(notRunning), detail: lua.Micros(delay)})
}

// assign works out from the live members whether the partition is this session's.
// Every member comes to the same answer, and the shares differ by one at most.
func (f *feed) assign(members []string) {
	slices.Sort(members)
	was := f.assigned
	f.assigned = len(members) > 0 && members[f.partition.index%len(members)] == f.s.name
	f.more = f.more || f.assigned && !was
}
