package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/redrally/redrally"
)

var (
	errBoardExists = errors.New("the board exists already")
	errNoBoard     = errors.New("board not found")
)

// record is what is known of a board besides its scores. It never changes.
type record struct {
	// ID names the board's scores in Redis. If a record is lost and its name is taken
	// again, the new board does not meet what is left of the old one.
	ID        string    `json:"id"`
	Ascending bool      `json:"ascending"`
	TokenHash tokenHash `json:"token_sha256"`
}

// registry is the list of boards, by name.
type registry interface {
	// add stores a record, or returns errBoardExists. Of racing calls, one succeeds.
	add(ctx context.Context, name string, rec record) error
	// get returns a record, or errNoBoard.
	get(ctx context.Context, name string) (record, error)
}

// redisRegistry is one hash, shared by every process of the service.
type redisRegistry struct {
	rdb redis.UniversalClient
}

const registryKey = keyPrefix + ":boards"

func (r redisRegistry) add(ctx context.Context, name string, rec record) error {
	encoded, err := json.Marshal(rec)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	added, err := r.rdb.HSetNX(ctx, registryKey, name, encoded).Result()
	if err != nil {
		return fmt.Errorf("adding board %q: %w: %w", name, redrally.ErrUnavailable, err)
	}
	if added {
		return nil
	}
	// go-redis sends a command again when its reply is lost, so the record that was in
	// the way may be this very one.
	stored, err := r.get(ctx, name)
	if err == nil && stored.ID != rec.ID {
		return errBoardExists
	}
	return err
}

func (r redisRegistry) get(ctx context.Context, name string) (record, error) {
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	encoded, err := r.rdb.HGet(ctx, registryKey, name).Bytes()
	if errors.Is(err, redis.Nil) {
		return record{}, errNoBoard
	}
	if err != nil {
		return record{}, fmt.Errorf("looking up board %q: %w: %w", name, redrally.ErrUnavailable, err)
	}
	var rec record
	if err := json.Unmarshal(encoded, &rec); err != nil {
		return record{}, fmt.Errorf("decoding the record of board %q: %w", name, err)
	}
	return rec, nil
}

// memoryRegistry goes with the in-memory server, which takes no commands of ours and
// has no other process to share with.
type memoryRegistry struct {
	mu      sync.Mutex
	records map[string]record
}

func (m *memoryRegistry) add(_ context.Context, name string, rec record) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, taken := m.records[name]; taken {
		return errBoardExists
	}
	m.records[name] = rec
	return nil
}

func (m *memoryRegistry) get(_ context.Context, name string) (record, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	rec, found := m.records[name]
	if !found {
		return record{}, errNoBoard
	}
	return rec, nil
}
