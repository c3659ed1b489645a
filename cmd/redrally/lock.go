package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redrally/redrally"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/kit/scan"
	"github.com/redrally/redrally/lock"
)

type lockStatus struct {
	Name    string   `json:"name"`
	Key     string   `json:"key"`
	Limit   int      `json:"limit"` // 0 if the key has not been in use lately
	Holding int      `json:"holding"`
	Waiting int      `json:"waiting"`
	Holders []holder `json:"holders"`
}

type holder struct {
	Label    string  `json:"label"`
	TimeLeft float64 `json:"time_left_seconds"`
}

func inspect(ctx context.Context, client *redrally.Client, name, key string) (out lockStatus, err error) {
	out = lockStatus{Name: name, Key: key, Holders: []holder{}}
	if out.Limit, err = lock.StoredLimit(ctx, client, name, key); err != nil || out.Limit == 0 {
		return out, err
	}
	semaphore, err := lock.NewSemaphore(client, lock.SemaphoreConfig{Name: name, Limit: out.Limit})
	if err != nil {
		return out, err
	}
	status, err := semaphore.Status(ctx, key)
	out.Holding, out.Waiting = status.Holding, status.Waiting
	for _, h := range status.Holders {
		out.Holders = append(out.Holders, holder{Label: h.Label, TimeLeft: h.TimeLeft.Seconds()})
	}
	return out, err
}

func (s *session) lockHolders(ctx context.Context, operands []string) (result, error) {
	client, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	status, err := inspect(ctx, client, operands[0], operands[1])
	if err != nil {
		return nil, err
	}
	if status.Limit == 0 {
		return status, s.nothingFound(fmt.Sprintf("recent use of lock %q for the key %q", status.Name, status.Key))
	}
	return status, nil
}

func (l lockStatus) print(p *page) {
	p.row("NAME", "KEY", "LIMIT", "HOLDING", "WAITING")
	p.row(l.cells()...)
	p.gap()
	p.row("HOLDER", "TIME LEFT")
	for _, h := range l.Holders {
		p.row(stored(h.Label), span(h.TimeLeft))
	}
}

func (l lockStatus) cells() []string {
	limit := none
	if l.Limit > 0 {
		limit = number(l.Limit)
	}
	return []string{stored(l.Name), stored(l.Key), limit, number(l.Holding), number(l.Waiting)}
}

type lockList struct {
	Locks []lockStatus `json:"locks"`
	More  bool         `json:"more"`
}

func (s *session) lockList(ctx context.Context, operands []string) (result, error) {
	client, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	list, anyUsed := lockList{Locks: []lockStatus{}}, false
	err = s.keysOf(ctx, client, []*keys.Family{keys.LockState}, strings.Join(operands, ""), func(fields []string) error {
		anyUsed = true
		status, err := inspect(ctx, client, fields[0], fields[1])
		switch {
		case err != nil || status.Holding+status.Waiting == 0:
			return err
		case len(list.Locks) == s.n:
			list.More = true
			return scan.ErrEnough
		}
		list.Locks = append(list.Locks, status)
		return nil
	})
	if err != nil && !errors.Is(err, scan.ErrEnough) {
		return nil, err
	}
	slices.SortFunc(list.Locks, func(a, b lockStatus) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Key, b.Key)) })
	if !anyUsed {
		return list, s.nothingFound("recent use of such a lock")
	}
	return list, nil
}

func (l lockList) print(p *page) {
	p.row("NAME", "KEY", "LIMIT", "HOLDING", "WAITING", "HOLDER")
	for _, status := range l.Locks {
		first := none
		if len(status.Holders) > 0 {
			first = stored(status.Holders[0].Label)
		}
		if status.Holding > 1 {
			first += " ..."
		}
		p.row(append(status.cells(), first)...)
	}
	printMore(p, l.More)
}
