package matchmaking

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/redrally/redrally/internal/kit/run"
)

var (
	// recheck spaces the reads that cover a lost Pub/Sub message.
	recheck = run.Backoff{Min: 5 * time.Second, Max: 10 * time.Second}
	retry   = run.Backoff{Min: 100 * time.Millisecond, Max: 5 * time.Second}
)

// Status is where a player stands.
type Status struct {
	Ticket Ticket
	Match  *Match // nil while the ticket is waiting
}

// Status returns a player's ticket and, once it has one, its match. If the player is
// neither waiting nor in a match, the error matches [ErrNoTicket].
func (p *Pool) Status(ctx context.Context, player string) (_ Status, err error) {
	ctx, span := p.h.Begin(ctx, "status")
	defer finish(&span, &err)
	if err := checkPlayer(player); err != nil {
		return Status{}, err
	}
	return p.status(ctx, player, "")
}

// Wait returns a player's match, as soon as there is one. It can be called from any
// process and any number of times, so it is also how a player who has reconnected finds
// the match again.
//
// If the ticket ends without a match, the error is [ErrCanceled] or [ErrExpired], and if
// there is none, [ErrNoTicket]. An outage that begins during the wait is ridden out. The
// end of ctx does not cancel the ticket.
func (p *Pool) Wait(ctx context.Context, player string) (_ Match, err error) {
	ctx, span := p.h.Begin(ctx, "wait")
	defer finish(&span, &err)
	if err := checkPlayer(player); err != nil {
		return Match{}, err
	}
	status, err := p.status(ctx, player, "")
	switch {
	case err != nil:
		return Match{}, err
	case status.Match != nil:
		return *status.Match, nil
	default:
		return p.await(ctx, player, status.Ticket)
	}
}

func (p *Pool) await(ctx context.Context, player string, ticket Ticket) (match Match, _ error) {
	wake, stop := p.h.Hub.Wake(p.outcome.Key(ticket.ID))
	defer stop()
	open, release := p.h.WhileOpen(ctx)
	defer release()

	loop := run.Loop{First: ticket.nextLook(), Retry: retry, Wake: wake}
	err := loop.Run(open, func(ctx context.Context) (time.Duration, error) {
		status, err := p.status(ctx, player, ticket.ID)
		if status.Match == nil {
			return status.Ticket.nextLook(), err
		}
		match = *status.Match
		return 0, run.Stop
	})
	if err != nil {
		return Match{}, cmp.Or(ctx.Err(), err)
	}
	return match, nil
}

// nextLook returns how long a waiter may sleep. Expiry sends no message.
func (t Ticket) nextLook() time.Duration {
	return min(recheck.Delay(1), t.ExpiresAt.Sub(t.EnqueuedAt)-t.Waited)
}

// status reads a ticket or, given no ID, the player's latest.
func (p *Pool) status(ctx context.Context, player, ticketID string) (Status, error) {
	r := p.do(ctx, p.request(statusScript, player, ticketID).Learn(&p.statusSize)).List()
	if r.Err() == nil && r.Len() == 0 {
		return Status{}, fmt.Errorf("player %q has %w", player, ErrNoTicket)
	}
	t, err := readTicket(r)
	if err != nil {
		return Status{}, err
	}
	switch t.state {
	case canceled:
		return Status{}, fmt.Errorf("player %q has %w", player, ErrCanceled)
	case expired:
		return Status{}, fmt.Errorf("player %q has %w", player, ErrExpired)
	case matched:
		match, err := parseMatch(t.match, r.Text())
		if err := cmp.Or(r.Err(), err); err != nil {
			return Status{}, err
		}
		return Status{Ticket: match.ticket(t.ID), Match: &match}, nil
	default:
		return Status{Ticket: t.Ticket}, nil
	}
}
