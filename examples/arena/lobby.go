package main

import (
	"context"
	"errors"
	"time"

	"github.com/redrally/redrally/game/activity"
	"github.com/redrally/redrally/game/matchmaking"
	"github.com/redrally/redrally/game/presence"
	"github.com/redrally/redrally/game/session"
)

const startingCoins = 100

// The rooms that a player can be seen in.
const (
	inLobby = "lobby"
	inQueue = "queue"
	inMatch = "match"
)

// login returns a session's token. A real game checks a password first.
func (b *backend) login(ctx context.Context, player string) (string, error) {
	_, err := b.db.ExecContext(ctx, `INSERT INTO players (name, coins) VALUES ($1, $2) ON CONFLICT DO NOTHING`,
		player, startingCoins)
	if err != nil {
		return "", err
	}
	grant, err := b.sessions.Create(ctx, session.Login[struct{}]{Player: player})
	if err != nil {
		return "", err
	}
	return grant.Token, together(
		func() error { return b.profiles.Invalidate(ctx, player) }, // "not found" may be cached
		func() error { return b.enter(ctx, player, inLobby) },
		func() error { return b.visits.Record(ctx, activity.Visit{Player: player, At: time.Now()}) },
	)
}

func (b *backend) logout(ctx context.Context, token string) error {
	player, err := b.authenticate(ctx, token)
	if err != nil {
		return err
	}
	return together(
		func() error { return b.online.Disconnect(ctx, player, "") },
		func() error { return b.sessions.Logout(ctx, token) },
	)
}

// enter shows a player as online, and in that room only.
func (b *backend) enter(ctx context.Context, player, room string) error {
	return b.online.Heartbeat(ctx, presence.Beat{Player: player, Rooms: []string{room}})
}

// authenticate returns the player whom a token belongs to.
func (b *backend) authenticate(ctx context.Context, token string) (string, error) {
	s, err := b.sessions.Check(ctx, token)
	return s.Player, err
}

// findMatch queues a player, and waits for an opponent of about the same skill.
func (b *backend) findMatch(ctx context.Context, token string) (matchmaking.Match, error) {
	player, err := b.authenticate(ctx, token)
	if err != nil {
		return matchmaking.Match{}, err
	}
	p, err := b.profile(ctx, player)
	if err != nil {
		return matchmaking.Match{}, err
	}
	_, err = b.queue.Enqueue(ctx, matchmaking.Request{Mode: duelMode, Players: []string{player}, Skill: p.skill()})
	if err != nil && !errors.Is(err, matchmaking.ErrMatched) { // matched: this call is a repeat
		return matchmaking.Match{}, err
	}
	var match matchmaking.Match
	err = together(
		func() error { return b.enter(ctx, player, inQueue) },
		func() (err error) { match, err = b.queue.Wait(ctx, player); return err },
	)
	if err != nil {
		return matchmaking.Match{}, err
	}
	return match, b.enter(ctx, player, inMatch)
}

// leaveMatch frees a player to queue again.
func (b *backend) leaveMatch(ctx context.Context, matchID, player string) error {
	return together(
		func() error { return b.queue.Leave(ctx, matchID, player) },
		func() error { return b.enter(ctx, player, inLobby) },
	)
}
