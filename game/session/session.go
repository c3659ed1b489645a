package session

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
)

// ErrNotFound means that a token opens no session. It does not say whether the token
// is malformed, unknown, expired, revoked or rotated away.
var ErrNotFound = errors.New("no session for this token")

// Codec converts a store's data to and from bytes. It must be safe for concurrent use.
type Codec[T any] interface {
	Encode(value T) ([]byte, error)
	// Decode owns data, and may keep it.
	Decode(data []byte) (T, error)
}

// Login is a request for a session, for a player whom you have authenticated.
type Login[T any] struct {
	// Player is the player's ID, of up to 256 bytes. Required.
	Player string
	// Device, if set, identifies the device or installation, in up to 256 bytes. The
	// login then replaces the player's earlier session on that device.
	Device string
	// Data is kept with the session, and may encode to 64 KiB.
	Data T
}

// Info describes a session. It holds no secret. Its times are from Redis's clock.
type Info struct {
	ID     string // stays the same through rotations; for [Store.Revoke]
	Player string
	Device string

	CreatedAt     time.Time
	LastSeen      time.Time // the last use that was recorded; see [Config.IdleTimeout]
	IdleExpiresAt time.Time // when it ends unless it is used again; never after ExpiresAt
	ExpiresAt     time.Time // when it ends in any case
}

// Session is a live session. Data is a copy: change it with [Store.Update].
type Session[T any] struct {
	Info
	Data T
}

// Grant is a session with its token, which cannot be read again.
type Grant[T any] struct {
	Session[T]
	// Token is 66 URL-safe characters. Give it to the player, and keep it out of logs.
	Token string
	// Displaced has the IDs of the sessions that a login ended, so that their
	// connections can be closed.
	Displaced []string
}

// record is what the Go side reads of a record in scripts/login.lua.
type record struct {
	Info
	version string
}

// formatIdentity returns a record's last field.
func formatIdentity(player, device string) string {
	return strconv.Itoa(len(player)) + " " + player + device
}

func parseRecord(id, text string) (record, error) {
	var failed bool
	word := func() (first string) {
		first, text, _ = strings.Cut(text, " ")
		return first
	}
	number := func() int64 {
		n, err := strconv.ParseInt(word(), 10, 64)
		failed = failed || err != nil || n < 0
		return n
	}
	for range 4 { // the fields that only scripts read
		word()
	}
	created, seen, expires, idle := number(), number(), number(), number()
	version, playerLen := word(), number()
	if failed || playerLen > int64(len(text)) {
		return record{}, errs.Unreadablef("the stored session %s is malformed", id)
	}
	return record{version: version, Info: Info{
		ID:            id,
		Player:        text[:playerLen],
		Device:        text[playerLen:],
		CreatedAt:     time.UnixMicro(created).UTC(),
		LastSeen:      time.UnixMicro(seen).UTC(),
		IdleExpiresAt: time.UnixMicro(min(seen+idle, expires)).UTC(),
		ExpiresAt:     time.UnixMicro(expires).UTC(),
	}}, nil
}
