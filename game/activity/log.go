package activity

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/calendar"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/kit/lua"
	"github.com/redrally/redrally/internal/kit/pattern"
)

//go:embed scripts/*.lua
var scripts embed.FS

var (
	recordScript    = lua.MustLoad(scripts, "scripts/record.lua")
	uniqueScript    = lua.MustLoad(scripts, "scripts/unique.lua")
	retentionScript = lua.MustLoad(scripts, "scripts/retention.lua")
	daysScript      = lua.MustLoad(scripts, "scripts/days.lua")
	repairedScript  = lua.MustLoad(scripts, "scripts/repaired.lua")
)

const (
	defaultKeepDays = 400
	maxDays         = 1100 // that are kept, and that one range may span
	maxPlayer       = 256
)

// ErrExpired means that a day lies further back than [Config.KeepDays]. The error also
// matches [redrally.ErrInvalid].
var ErrExpired = errors.New("the day has expired")

// Config describes a Log.
type Config struct {
	// Name tells this log from others. Required.
	Name string

	// Zone is the time zone in which days begin, such as [time.UTC]. Required, and not
	// [time.Local]. It is stored with the log, and a Log with another gets errors.
	Zone *time.Location

	// KeepDays is for how many days after it has ended a day can be counted, and how long
	// a player's calendar outlasts their last visit; at most 1,100. Raising it does not
	// prolong the days already recorded, which then read as empty once they have expired.
	// The default is 400, enough to compare a month with the same one a year before.
	KeepDays int
}

// Log records visits and answers questions about them. It is safe for concurrent use.
//
// Its methods take a day as any instant within it, and read that in [Config.Zone].
type Log struct {
	handle   *pattern.Handle
	zone     *time.Location
	keepDays calendar.Day

	days, months, cohorts, players keys.Template
	union                          string
	records                        *transport.Group // its Keys and Args open every script's
}

// New returns a Log. It does no I/O.
func New(c *redrally.Client, cfg Config) (*Log, error) {
	handle, err := pattern.Open(c, "activity", cfg.Name)
	if err != nil {
		return nil, err
	}
	cfg.KeepDays = cmp.Or(cfg.KeepDays, defaultKeepDays)
	if err := cmp.Or(checkZone(cfg.Zone), errs.CheckRange("Config.KeepDays", cfg.KeepDays, 1, maxDays)); err != nil {
		return nil, handle.Wrap(err)
	}
	space := handle.Keys
	return &Log{
		handle:   handle,
		zone:     cfg.Zone,
		keepDays: calendar.Day(cfg.KeepDays),
		days:     space.Template(keys.ActivityDay, cfg.Name),
		months:   space.Template(keys.ActivityMonth, cfg.Name),
		cohorts:  space.Template(keys.ActivityCohort, cfg.Name),
		players:  space.Template(keys.ActivityPlayer, cfg.Name),
		union:    space.Key(keys.ActivityUnion, cfg.Name),
		records: &transport.Group{
			Kind: transport.Repeatable, Script: recordScript, MaxWeight: 64,
			Keys: []string{space.Key(keys.ActivityLedger, cfg.Name)}, Args: []string{calendar.Describe(cfg.Zone)},
		},
	}, nil
}

func checkZone(zone *time.Location) error {
	if zone == nil || zone == time.Local {
		return errs.Invalidf("Config.Zone must be a zone that is the same on every host, such as time.UTC")
	}
	return nil
}

func checkPlayer(player string) error { return errs.CheckText("the player's ID", player, maxPlayer) }

// dayOf returns t's day. The error begins with what.
func (l *Log) dayOf(what string, t time.Time) (calendar.Day, error) {
	if t.IsZero() {
		return 0, errs.Invalidf("%s is not set", what)
	}
	return calendar.DayOf(t, l.zone), errs.CheckRange("the year of "+what, t.In(l.zone).Year(), 1970, 9999)
}

// daysOf returns the first and last days of a range.
func (l *Log) daysOf(from, to time.Time) (first, last calendar.Day, _ error) {
	first, fromErr := l.dayOf("the range's start", from)
	last, toErr := l.dayOf("the range's end", to)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return 0, 0, err
	}
	if last < first {
		return 0, 0, errs.Invalidf("the range ends on %s, before it starts on %s", last, first)
	}
	return first, last, nil
}

// spanOf is daysOf for a range whose cost grows with its length.
func (l *Log) spanOf(from, to time.Time) (first, last calendar.Day, err error) {
	if first, last, err = l.daysOf(from, to); err != nil {
		return 0, 0, err
	}
	return first, last, errs.CheckRange("the number of days", int64(last-first+1), 1, maxDays)
}

// expiry returns when a key expires whose last day is d, in the form that scripts take.
func (l *Log) expiry(d calendar.Day) string { return millis((d + 1 + l.keepDays).Start(l.zone)) }

func millis(t time.Time) string { return strconv.FormatInt(t.UnixMilli(), 10) }

// request calls a script with the arguments that follow the log's own.
func (l *Log) request(kind transport.Kind, script *lua.Script, keys []string, args ...string) transport.Request {
	return transport.Eval(kind, script, slices.Concat(l.records.Keys, keys), slices.Concat(l.records.Args, args)...)
}

func (l *Log) read(ctx context.Context, script *lua.Script, keys []string, args ...string) *lua.Reply {
	return lua.Read(l.handle.Do(ctx, l.request(transport.Repeatable, script, keys, args...)))
}

// explain puts a script's refusal of a request about a day into the caller's terms.
func (l *Log) explain(err error, d calendar.Day) error {
	switch code, detail := wire.Reason(err); code {
	case "ZONE":
		return errs.Invalidf("Config.Zone is %s, but the log was recorded in %s", l.records.Args[0], detail)
	case "EXPIRED":
		return errs.Mark(errs.ErrInvalid, fmt.Errorf("%w: %s, with Config.KeepDays of %d", ErrExpired, d, l.keepDays))
	case "FUTURE":
		return errs.Invalidf("Visit.At, on %s, is more than 24 hours ahead of Redis's clock", d)
	default:
		return err
	}
}
