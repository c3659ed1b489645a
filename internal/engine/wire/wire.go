// Package wire is the narrow contract between the transport and a Redis client.
// A driver moves commands and replies; it makes no decision about retries.
package wire

import (
	"context"
	"errors"
	"net"
	"strings"
	"time"

	"github.com/redrally/redrally/internal/kit/errs"
)

// Command is one request and, once a driver has returned, its result.
type Command struct {
	Key    string   // picks the Cluster node
	Args   []string // the whole command, name first; a driver never changes it
	Script *Script  // what Args runs, if it is an EVAL or EVALSHA
	// Wait is set on a WAIT that ends a pipeline, to how long Redis may hold it.
	Wait time.Duration

	Reply Value
	// Err is a [ServerError] if Redis answered with one, and matches [ErrNotSent]
	// if the command provably never left. Any other error leaves its fate open.
	Err error
}

// Fail gives every command the same error.
func Fail(commands []Command, err error) {
	for i := range commands {
		commands[i].Err = err
	}
}

// IsProbe reports whether the engine sent the command to test a connection, and no pattern did.
func (c *Command) IsProbe() bool { return c.Args[0] == "PING" || c.Args[0] == "PUBLISH" }

// Driver adapts one Redis client. It sends every command to a primary, follows
// Cluster redirections, and never re-sends a command that may have run. Its
// methods are given contexts with deadlines, and may overstay a cancellation if the
// client cannot be interrupted.
type Driver interface {
	// Clustered reports whether keys are spread over Cluster slots.
	Clustered() bool
	// Connections is how many the client may have in use to one node.
	Connections() int
	// Send pipelines the commands and fills in each one's result. The pipeline has a
	// connection to itself, which is closed if it has not answered by ctx's deadline. If the
	// last command has a Wait, all go to its node and none is redirected: WAIT vouches only
	// for its own connection.
	Send(ctx context.Context, commands []Command)
	// Reconnect closes up to count idle connections to the node that serves key, beginning
	// with the one that was used last.
	Reconnect(ctx context.Context, key string, count int)
	// Block sends a command that Redis may hold for up to wait, on a connection
	// that no other command needs meanwhile.
	Block(ctx context.Context, command *Command, wait time.Duration)
	// Listen prepares a Pub/Sub connection. Calls of deliver do not overlap.
	Listen(deliver func(channel, payload string)) Subscriber
}

// Subscriber is one Pub/Sub connection, used by one goroutine. It never
// reconnects unnoticed: after any error it is good only for Close.
type Subscriber interface {
	// Subscribe returns once Redis has confirmed every channel.
	Subscribe(ctx context.Context, channels []string) error
	Unsubscribe(ctx context.Context, channels []string) error
	// Broken yields an error when the connection fails.
	Broken() <-chan error
	Close()
}

// ErrNotSent marks a failure that came before the command was written.
var ErrNotSent = errors.New("not sent")

// NotSent marks err with [ErrNotSent].
func NotSent(err error) error { return errs.Mark(ErrNotSent, err) }

// IsDialError reports whether err came from opening a connection.
func IsDialError(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}

// ServerError is an error reply, without the "ERR " that some clients strip.
type ServerError string

// NewServerError returns the error for a reply's text.
func NewServerError(text string) ServerError {
	return ServerError(strings.TrimPrefix(text, "ERR "))
}

func (e ServerError) Error() string { return string(e) }

// Reason splits an error reply in err's chain into its first word, such as
// NOGROUP or a script's own code, and the rest. Both are empty for other errors.
func Reason(err error) (code, detail string) {
	reply, _ := errors.AsType[ServerError](err)
	code, detail, _ = strings.Cut(string(reply), " ")
	return code, detail
}
