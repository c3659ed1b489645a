package goredis

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/redrally/redrally/internal/engine/wire"
)

// singleShot is a command that go-redis neither re-sends nor answers from its
// client-side cache.
type singleShot struct{ *redis.Cmd }

// NoRetry overrides the method of [redis.Cmd].
func (singleShot) NoRetry() bool { return true }

func newCmd(ctx context.Context, command *wire.Command) singleShot {
	args := make([]any, len(command.Args))
	for i, arg := range command.Args {
		args[i] = arg
	}
	return singleShot{redis.NewCmd(ctx, args...)}
}

func (s singleShot) report(command *wire.Command, err error) {
	switch {
	case err == nil:
		command.Reply, command.Err = convert(s.Val()), nil
	case errors.Is(err, redis.Nil):
		command.Reply, command.Err = wire.Value{}, nil
	default:
		command.Err = convertError(err)
	}
}

func convertError(err error) error {
	if reply, ok := errors.AsType[redis.Error](err); ok {
		return wire.NewServerError(reply.Error())
	}
	if wire.IsDialError(err) || errors.Is(err, redis.ErrPoolTimeout) ||
		errors.Is(err, redis.ErrPoolExhausted) || errors.Is(err, redis.ErrClosed) {
		return wire.NotSent(err)
	}
	return err
}

// convert types the untyped replies of go-redis.
func convert(reply any) wire.Value {
	switch reply := reply.(type) {
	case nil:
		return wire.Value{}
	case int64:
		return wire.Value{Type: wire.Int, Int: reply}
	case string:
		return wire.Value{Type: wire.String, Text: reply}
	case float64:
		return wire.Double(reply)
	case bool:
		return wire.Bool(reply)
	case []any:
		items := make([]wire.Value, len(reply))
		for i, item := range reply {
			items[i] = convert(item)
		}
		return wire.Value{Type: wire.Array, Items: items}
	case map[any]any:
		items := make([]wire.Value, 0, 2*len(reply))
		for key, value := range reply {
			items = append(items, convert(key), convert(value))
		}
		return wire.Value{Type: wire.Array, Items: items}
	case error:
		return wire.Value{Type: wire.Error, Text: wire.NewServerError(reply.Error()).Error()}
	default:
		return wire.Value{Type: wire.String, Text: fmt.Sprint(reply)}
	}
}
