package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redrally/redrally/leaderboard"
	"github.com/redrally/redrally/stream"
)

const (
	// repeatMark is a field that only the journal goes by.
	repeatMark = "repeat"
	// rebuildDelay is long enough for a visitor to see the board gone.
	rebuildDelay = 3 * time.Second
)

// notNowError tells a visitor why a button can do nothing just now.
type notNowError string

func (e notNowError) Error() string { return string(e) }

// trouble is what the page's buttons do.
type trouble struct {
	*backend
	workers *supervisor
	news    *journal
	speed   speed
}

// repeatMatch sends the latest match again. The message has no ID, so the stream lets it
// through, and it is up to the board to notice.
func (t *trouble) repeatMatch(ctx context.Context) error {
	var latest leaderboard.Match
	for m, err := range t.matchesSince(ctx, time.Now().Add(-repeatWindow/2)) {
		switch {
		case err != nil:
			return err
		case m.ID == latest.ID:
			latest.Results = append(latest.Results, m.Results...)
		case m.At.After(latest.At):
			latest = m
		}
	}
	if latest.ID == "" {
		return notNowError("No match has been played lately.")
	}
	payload, err := json.Marshal(latest)
	if err != nil {
		return err
	}
	t.workers.repeating.Lock()
	defer t.workers.repeating.Unlock()
	fields := map[string]string{"topic": matchPlayed, repeatMark: "yes"}
	if _, err = t.events.Publish(ctx, stream.Message{Payload: payload, Fields: fields}); err != nil {
		return err
	}
	t.news.broke("A match was sent a second time: " + describe(latest) + ".")
	return nil
}

// describe names a match's players and their points, the winner first.
func describe(match leaderboard.Match) string {
	var parts []string
	byScore := func(a, b leaderboard.Result) int { return cmp.Compare(b.Score, a.Score) }
	for _, r := range slices.SortedFunc(slices.Values(match.Results), byScore) {
		parts = append(parts, fmt.Sprintf("%s +%v", r.Player, r.Score))
	}
	return strings.Join(parts, ", ")
}

// wipeBoard loses the board, as an eviction or an empty restart would.
func (t *trouble) wipeBoard(ctx context.Context) error {
	if err := t.board.Delete(ctx); err != nil {
		return err
	}
	t.news.broke("The board was wiped from Redis.")
	return nil
}

// mendBoard is not told of a wipe: it asks Redis. Unlike a real server, it then takes its time.
func (t *trouble) mendBoard(ctx context.Context) error {
	if status, err := t.board.Status(ctx); err != nil || status.Complete {
		return err
	}
	if err := sleep(ctx, t.speed.scale(rebuildDelay)); err != nil {
		return err
	}
	rebuilt, err := t.repairBoard(ctx)
	if rebuilt && err == nil {
		t.news.mended("The board was rebuilt from SQL while play went on.")
	}
	return err
}
