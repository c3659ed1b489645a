package session

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/codec"
	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/kit/lua"
	"github.com/redrally/redrally/internal/kit/pattern"
	"github.com/redrally/redrally/internal/kit/run"
)

//go:embed scripts/*.lua
var scripts embed.FS

var (
	createScript = lua.MustLoad(scripts, "scripts/create.lua")
	updateScript = lua.MustLoad(scripts, "scripts/update.lua")
	rotateScript = lua.MustLoad(scripts, "scripts/rotate.lua")
	logoutScript = lua.MustLoad(scripts, "scripts/logout.lua")
	listScript   = lua.MustLoad(scripts, "scripts/list.lua")

	checks = &transport.Group{Kind: transport.Repeatable, Script: lua.MustLoad(scripts, "scripts/check.lua"), MaxWeight: 32}
)

// maxConflicts is how many races in a row an update may lose.
const maxConflicts = 100

var conflictDelay = run.Backoff{Min: time.Millisecond, Max: 50 * time.Millisecond}

// Store holds sessions whose data is a T; use struct{} for none. It is safe for concurrent use.
type Store[T any] struct {
	handle *pattern.Handle
	config Config
	logins keys.Template
	codec  Codec[T]

	sessionSize transport.ReplySize
}

// New returns a Store that keeps a string or a []byte as it is, and any other type as
// JSON. It refuses a type that JSON cannot carry, as Create and Update refuse a value that
// JSON would alter. It does no I/O.
func New[T any](c *redrally.Client, cfg Config) (*Store[T], error) {
	s, err := NewWithCodec[T](c, cfg, codec.Default[T]())
	if err != nil {
		return nil, err
	}
	if err := codec.Check[T](); err != nil {
		return nil, s.handle.Wrap(err)
	}
	return s, nil
}

// NewWithCodec is [New] with an encoding of the caller's choice. It must also decode the
// sessions that exist already.
func NewWithCodec[T any](c *redrally.Client, cfg Config, codec Codec[T]) (*Store[T], error) {
	handle, err := pattern.Open(c, "session", cfg.Name)
	if err != nil {
		return nil, err
	}
	cfg = cfg.withDefaults()
	if err := cfg.validate(); err != nil {
		return nil, handle.Wrap(err)
	}
	if codec == nil {
		return nil, handle.Wrap(errs.Invalidf("the Codec is nil"))
	}
	return &Store[T]{
		handle: handle,
		config: cfg,
		logins: handle.Keys.Template(keys.SessionLogins, cfg.Name),
		codec:  codec,
	}, nil
}

// Create starts a session. It ends the player's earlier session on the same
// [Login.Device] and, past [Config.MaxDevices], those used longest ago.
//
// After [redrally.ErrOutcomeUnknown], create another. The first may exist, but nobody
// has its token; it takes up a place until it is replaced or has been idle too long.
// It displaces others like any login, unreported, and if the network delivers it late
// that can be the second one, whose player must then log in again.
func (s *Store[T]) Create(ctx context.Context, login Login[T]) (_ Grant[T], err error) {
	ctx, span := s.handle.Begin(ctx, "create")
	defer span.Finish(&err)
	if err := cmp.Or(checkPlayer(login.Player), errs.CheckSize("Login.Device", login.Device, maxText)); err != nil {
		return Grant[T]{}, err
	}
	named := strconv.FormatBool(login.Device != "")
	data, stored, err := s.encode(login.Data)
	if err != nil {
		return Grant[T]{}, err
	}

	// Once, because a second copy that arrived after a logout would undo it.
	c := newCredential(ownerOf(login.Player), keys.NewToken())
	r := lua.Read(s.doReplicated(ctx, c.owner(), transport.Eval(transport.Once, createScript, s.keysOf(c.owner()),
		c.id(), c.digest(), formatIdentity(login.Player, login.Device), data,
		lua.Micros(s.config.IdleTimeout), lua.Micros(s.config.Lifetime), lua.Int(s.config.MaxDevices), named))).List()
	text, displaced := r.Text(), r.Texts()
	record, err := parseRecord(c.id(), text)
	if err := cmp.Or(r.Err(), err); err != nil {
		return Grant[T]{}, err
	}
	return Grant[T]{Session: Session[T]{Info: record.Info, Data: stored}, Token: string(c), Displaced: displaced}, nil
}

// Check returns the session that a token opens, and restarts its idle timeout. The
// error matches [ErrNotFound] if there is none. Any other error says nothing about
// the token: refuse the request, but do not log the player out.
func (s *Store[T]) Check(ctx context.Context, token string) (_ Session[T], err error) {
	ctx, span := s.handle.Begin(ctx, "check")
	defer finish(&span, &err)
	c, ok := parseCredential(token)
	if !ok {
		return Session[T]{}, ErrNotFound
	}
	session, _, err := s.check(ctx, c)
	return session, err
}

func (s *Store[T]) check(ctx context.Context, c credential) (_ Session[T], version string, _ error) {
	request := checks.Call(1, s.keysOf(c.owner()), c.id(), c.digest()).Learn(&s.sessionSize)
	return s.readSession(c, lua.Read(s.handle.Do(ctx, request)))
}

// Update reads a session's data, lets change modify it, saves it and returns the
// result. If another update came in between, it starts again, so change may run more
// than once and should have no other effect. An error from change, or a panic in it,
// saves nothing and is returned.
//
// If the session has ended meanwhile, the error matches [ErrNotFound] and the session
// stays ended. After [redrally.ErrOutcomeUnknown], Check shows what it holds.
func (s *Store[T]) Update(ctx context.Context, token string, change func(data *T) error) (_ Session[T], err error) {
	ctx, span := s.handle.Begin(ctx, "update")
	defer finish(&span, &err)
	if change == nil {
		return Session[T]{}, errs.Invalidf("the function given to Update is nil")
	}
	c, ok := parseCredential(token)
	if !ok {
		return Session[T]{}, ErrNotFound
	}
	for conflicts := 1; conflicts <= maxConflicts; conflicts++ {
		session, conflict, err := s.tryUpdate(ctx, c, change)
		if !conflict {
			return session, err
		}
		if err := run.Sleep(ctx, conflictDelay.Delay(conflicts)); err != nil {
			return Session[T]{}, err
		}
	}
	return Session[T]{}, errs.Mark(errs.ErrUnavailable, fmt.Errorf("other updates came first %d times in a row", maxConflicts))
}

func (s *Store[T]) tryUpdate(ctx context.Context, c credential, change func(*T) error) (_ Session[T], conflict bool, _ error) {
	session, version, err := s.check(ctx, c)
	if err != nil {
		return Session[T]{}, false, err
	}
	if err := run.Call(func() error { return change(&session.Data) }); err != nil {
		return Session[T]{}, false, err
	}
	data, stored, err := s.encode(session.Data)
	if err != nil {
		return Session[T]{}, false, err
	}

	// Once, because a second copy would take the first for a rival, and so have the
	// change applied twice.
	r := lua.Read(s.handle.Do(ctx, transport.Eval(transport.Once, updateScript, s.keysOf(c.owner()),
		c.id(), c.digest(), version, data)))
	if r.Is(wire.Int) {
		if r.Flag() {
			return Session[T]{}, true, nil
		}
		return Session[T]{}, false, ErrNotFound
	}
	record, err := parseRecord(c.id(), r.List().Text())
	if err := cmp.Or(r.Err(), err); err != nil {
		return Session[T]{}, false, err
	}
	return Session[T]{Info: record.Info, Data: stored}, false, nil
}

// Rotate gives a session a new token, as is wise when the player gains a privilege.
// Its ID, data and lifetime stay. The old token works for [Config.RotationGrace] more,
// but cannot be rotated again: of concurrent rotations, all but one get [ErrNotFound].
//
// After [redrally.ErrOutcomeUnknown] the old token may have been replaced by one that
// nobody has, and the player may have to log in again.
func (s *Store[T]) Rotate(ctx context.Context, token string) (_ Grant[T], err error) {
	ctx, span := s.handle.Begin(ctx, "rotate")
	defer finish(&span, &err)
	old, ok := parseCredential(token)
	if !ok {
		return Grant[T]{}, ErrNotFound
	}
	// A token must not be spent on a session that cannot be handed back.
	if _, _, err := s.check(ctx, old); err != nil {
		return Grant[T]{}, err
	}
	next := newCredential(old.owner(), old.id())
	send := func(kind transport.Kind) (wire.Value, error) {
		return s.doReplicated(ctx, old.owner(), transport.Eval(kind, rotateScript, s.keysOf(old.owner()),
			old.id(), old.digest(), next.digest(), lua.Micros(s.config.RotationGrace)).Learn(&s.sessionSize))
	}

	// The request is safe to repeat but a call of Rotate is not, since it would make
	// another token. Sending it as Once first shows whether it can have run.
	reply, err := send(transport.Once)
	if errors.Is(err, errs.ErrOutcomeUnknown) {
		if again, failure := send(transport.Repeatable); failure == nil {
			reply, err = again, nil
		}
	}
	session, _, err := s.readSession(next, lua.Read(reply, err))
	if err != nil {
		return Grant[T]{}, err
	}
	return Grant[T]{Session: session, Token: string(next)}, nil
}

// Logout ends a token's session, and does nothing if there is none. It also accepts
// the token that the last rotation replaced, so it cannot lose a race with one.
func (s *Store[T]) Logout(ctx context.Context, token string) (err error) {
	ctx, span := s.handle.Begin(ctx, "logout")
	defer span.Finish(&err)
	c, ok := parseCredential(token)
	if !ok {
		span.Status = "refused"
		return nil
	}
	_, err = s.doReplicated(ctx, c.owner(), transport.Eval(transport.Repeatable, logoutScript, s.keysOf(c.owner()),
		c.id(), c.digest()))
	return err
}

// doReplicated sends a request that can end one of the owner's sessions or tokens.
func (s *Store[T]) doReplicated(ctx context.Context, owner string, request transport.Request) (wire.Value, error) {
	return s.handle.Do(ctx, request.Replicated(s.config.WaitReplicas, s.logins.Key(owner)))
}

func (s *Store[T]) keysOf(owner string) []string { return []string{s.logins.Key(owner)} }

// encode also returns the value as it will be read back, which refuses one that
// would lock its player out by not decoding.
func (s *Store[T]) encode(value T) (data string, stored T, err error) {
	if data, err = codec.Encode[T](s.codec, "", value); err != nil {
		return "", stored, errs.Mark(errs.ErrInvalid, err)
	}
	if len(data) > maxData {
		return "", stored, errs.Invalidf("the data encodes to %d bytes; the limit is %d", len(data), maxData)
	}
	if stored, err = codec.Decode[T](s.codec, data); err != nil {
		return "", stored, errs.Mark(errs.ErrInvalid, err)
	}
	return data, stored, nil
}

// readSession reads a reply of {record, data} or 0.
func (s *Store[T]) readSession(c credential, r *lua.Reply) (_ Session[T], version string, _ error) {
	if r.Is(wire.Int) {
		return Session[T]{}, "", ErrNotFound
	}
	fields := r.List()
	text, encoded := fields.Text(), fields.Text()
	if err := r.Err(); err != nil {
		return Session[T]{}, "", err
	}
	record, err := parseRecord(c.id(), text)
	if err != nil {
		return Session[T]{}, "", err
	}
	data, err := codec.Decode[T](s.codec, encoded)
	if err != nil {
		return Session[T]{}, "", errs.Unreadablef("the stored session cannot be read: %w", err)
	}
	return Session[T]{Info: record.Info, Data: data}, record.version, nil
}

// finish ends an operation for which a bad token is an answer rather than a failure.
func finish(span *pattern.Span, err *error) {
	if errors.Is(*err, ErrNotFound) {
		span.Status = "refused"
	}
	span.Finish(err)
}
