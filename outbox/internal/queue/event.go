package queue

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/redrally/redrally/internal/kit/errs"
	"github.com/redrally/redrally/internal/kit/keys"
)

// The limits of Add, in bytes but for the last.
const (
	maxID      = 256
	maxTopic   = 256
	maxKey     = 512
	maxPayload = 1 << 20
	maxHeaders = 16 << 10
	maxAdd     = 32 << 20 // its JSON must stay under PostgreSQL's 256 MiB even if every byte is escaped
	maxEvents  = 100_000
)

// Event is the underlying type of outbox.Event, whose package imports this one.
type Event = struct {
	ID      string
	Topic   string
	Key     string
	Payload []byte
	Headers map[string]string
}

// Add inserts events with one statement, or refuses them all without using tx,
// which is nil if the caller's was.
func Add[E ~Event](ctx context.Context, q *Queue, tx Execer, events []E) (err error) {
	ctx, span := q.reporter.Begin(ctx, "add")
	defer span.Finish(&err)
	switch {
	case tx == nil:
		return errs.Invalidf("the transaction is nil")
	case len(events) > maxEvents:
		return errs.Invalidf("%d events in one call; the limit is %d", len(events), maxEvents)
	case len(events) == 0:
		return nil
	}

	rows, total := make([]record, len(events)), 0
	for i, event := range events {
		e := Event(event)
		e.Headers = q.reporter.Inject(ctx, e.Headers)
		if rows[i], err = encode(e); err != nil {
			return fmt.Errorf("event %d: %w", i, err)
		}
		if total += rows[i].size(); total > maxAdd {
			return errs.Invalidf("the events exceed %d bytes in all; add them in several calls", maxAdd)
		}
	}
	if len(rows) == 1 {
		r := rows[0]
		_, err = tx.Exec(ctx, q.sql.addOne, r.id, r.topic, r.key, r.headers, r.payload)
		return explain(err)
	}

	fields := make([][5]string, len(rows))
	for i, r := range rows {
		fields[i] = [5]string{r.id, r.topic, r.key, r.headers, hex.EncodeToString(r.payload)}
	}
	text, _ := json.Marshal(fields) // strings always encode
	_, err = tx.Exec(ctx, q.sql.addMany, string(text))
	return explain(err)
}

// record is an event as its columns hold it.
type record struct {
	id, topic, key, headers string
	payload                 []byte
}

func (r *record) size() int {
	return len(r.id) + len(r.topic) + len(r.key) + len(r.headers) + len(r.payload)
}

func encode(e Event) (record, error) {
	err := cmp.Or(
		checkText("ID", e.ID, maxID),
		checkText("Topic", e.Topic, maxTopic),
		checkText("Key", e.Key, maxKey),
		checkHeaders(e.Headers),
	)
	if err != nil {
		return record{}, err
	}
	if len(e.Payload) > maxPayload {
		return record{}, errs.Invalidf("Payload is %d bytes long; the limit is %d", len(e.Payload), maxPayload)
	}
	r := record{id: e.ID, topic: e.Topic, key: e.Key, payload: e.Payload}
	if r.id == "" {
		r.id = keys.NewToken()
	}
	if len(e.Headers) > 0 {
		text, _ := json.Marshal(e.Headers) // strings always encode
		r.headers = string(text)
	}
	return r, nil
}

// decode returns the event, without its headers if they were damaged in the table.
func (r *record) decode() (Event, error) {
	e := Event{ID: r.id, Topic: r.topic, Key: r.key}
	if len(r.payload) > 0 { // drivers disagree on whether an empty one is nil
		e.Payload = r.payload
	}
	if r.headers == "" {
		return e, nil
	}
	var headers map[string]string
	if err := json.Unmarshal([]byte(r.headers), &headers); err != nil {
		return e, errs.Unreadablef("the stored headers are not a JSON object of strings: %w", err)
	}
	e.Headers = headers
	return e, nil
}

func checkHeaders(headers map[string]string) error {
	total := 0
	for name, value := range headers {
		if total += len(name) + len(value); total > maxHeaders {
			return errs.Invalidf("Headers exceed %d bytes", maxHeaders)
		}
		switch {
		case name == "":
			return errs.Invalidf("a header's name is empty")
		case !storable(name) || !storable(value):
			return errs.Invalidf("header %.64q holds a NUL or is not valid UTF-8", name)
		}
	}
	return nil
}

// checkText refuses what a text column would, for there it aborts the transaction.
func checkText(what, text string, limit int) error {
	if err := errs.CheckSize(what, text, limit); err != nil {
		return err
	}
	if !storable(text) {
		return errs.Invalidf("%s %q holds a NUL or is not valid UTF-8", what, text)
	}
	return nil
}

func storable(text string) bool {
	return utf8.ValidString(text) && !strings.Contains(text, "\x00")
}
