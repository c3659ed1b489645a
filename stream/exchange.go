package stream

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/lua"
)

// This file is the Go side of exchange.lua.

// What a report says of a task.
const (
	verbFinish = "finish"
	verbBegin  = "begin"
	verbRetry  = "retry"
	verbBury   = "bury"
)

// report is news of a task for Redis. Sending one twice is harmless.
type report struct {
	task          *task
	verb          string
	state, detail string
	call          *call // waits for a verbBegin to be recorded
}

// reportBudget bounds one exchange's reports. A finish costs 1, and any other more.
const (
	reportBudget = 1024
	costlyReport = 8
)

// affordable returns the first reports, as many as one exchange may carry.
func affordable(reports []report) []report {
	cost := 0
	for i, r := range reports {
		if cost++; r.verb != verbFinish {
			cost += costlyReport - 1
		}
		if cost > reportBudget {
			return reports[:i:i]
		}
	}
	return slices.Clip(reports)
}

// What a request does about the partition.
const (
	tenureAcquire = "acquire"
	tenureHold    = "hold"
	tenureRelease = "release"
)

// request is what a feed asks in one exchange.
type request struct {
	sent    time.Time
	last    bool // the session is leaving
	reports []report

	tenure      string
	active      bool
	beat, claim bool
	cursor      string

	room, mostRetries, mostNew int
	// direct fills the room with a plain XREADGROUP beside the script, which spares
	// Redis copying each entry through Lua. A late copy of it is not refused, and what
	// that takes is found only by the next heartbeat, so it is not for ordered groups.
	direct bool
}

// send makes the exchange.
func (f *feed) send(ctx context.Context, req *request) (*response, error) {
	s := f.s
	if err := s.stream.checkSettings(ctx); err != nil {
		return nil, err
	}
	f.sequence++
	script := f.encode(req)
	if !req.direct {
		reply, err := s.stream.h.Do(ctx, script)
		if err != nil {
			return nil, explain(err)
		}
		return f.decodeResponse(reply, reply.At(7).Items), nil
	}
	key := f.partition.entries()
	results := s.stream.h.DoAll(ctx, []transport.Request{script, transport.Command(transport.Once, key,
		"XREADGROUP", "GROUP", s.cfg.Group, s.name, "COUNT", strconv.Itoa(req.room), "STREAMS", key, ">")})
	if err := cmp.Or(results[0].Err, results[1].Err); err != nil {
		return nil, explain(err)
	}
	var fresh []wire.Value
	for _, entries := range results[1].Reply.Pairs() {
		fresh = entries.Items
	}
	res := f.decodeResponse(results[0].Reply, fresh)
	res.more = true // only the script may say otherwise, since it asks to be woken
	return res, nil
}

// encode makes the call. It is never re-sent, since a second copy would take entries
// that the first one's reply was to bring.
func (f *feed) encode(r *request) transport.Request {
	const fixedArgs = 13
	s, room := f.scope, r.room
	if r.direct {
		room = 0
	}
	args := make([]string, 0, len(s.args)+fixedArgs+len(r.reports))
	args = append(append(args, s.args...),
		strconv.Itoa(f.sequence), f.start, r.tenure, lua.Flag(r.active), lua.Flag(r.beat), r.cursor, lua.Flag(r.claim),
		strconv.Itoa(room), strconv.Itoa(r.mostRetries), strconv.Itoa(r.mostNew), f.term, strconv.Itoa(f.answered), "")
	first := len(args)
	for _, item := range r.reports {
		if item.verb == verbFinish {
			args = append(args, item.task.entryID)
		}
	}
	args[first-1] = strconv.Itoa(len(args) - first)
	for _, item := range r.reports {
		if item.verb != verbFinish {
			args = append(args, item.verb, item.task.entryID, item.state, item.detail)
		}
	}
	return transport.Eval(transport.Once, exchangeScript, s.keys, args...)
}

// response is Redis's answer to a request.
type response struct {
	term    string
	owns    bool
	members []string
	held    []string

	refused, vanished, crashed []string
	notices                    []string // of lost keys

	tasks       []*task
	bytes       int // in the tasks' messages
	cursor      string
	more, claim bool
	nextDue     time.Duration
	lastID      string
}

func (f *feed) decodeResponse(reply wire.Value, fresh []wire.Value) *response {
	again := reply.At(6).Items
	r := &response{
		owns: reply.At(0).Int == 1, members: texts(reply.At(1)), held: texts(reply.At(2)),
		refused: texts(reply.At(3)), vanished: texts(reply.At(4)), crashed: texts(reply.At(5)),
		tasks:  make([]*task, 0, len(again)+len(fresh)),
		cursor: reply.At(8).Text, more: reply.At(9).Int == 1, claim: reply.At(10).Int == 1,
		nextDue: time.Duration(reply.At(11).Int) * time.Microsecond, lastID: reply.At(12).Text,
		term: reply.At(13).Text, notices: texts(reply.At(14)),
	}
	for _, items := range [][]wire.Value{again, fresh} {
		for _, item := range items {
			t := &task{
				entry:   f.partition.decode(item.At(0).Text, item.At(1).Items),
				record:  parseRecord(item.At(2).Text),
				waiting: item.At(3).Int == 1,
				feed:    f,
				term:    r.term,
			}
			r.tasks = append(r.tasks, t)
			r.bytes += t.size()
		}
	}
	return r
}

func texts(list wire.Value) []string {
	all := make([]string, len(list.Items))
	for i, item := range list.Items {
		all[i] = item.Text
	}
	return all
}
