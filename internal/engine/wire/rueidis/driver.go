// Package rueidis implements [wire.Driver] on rueidis.
package rueidis

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/redis/rueidis"

	"github.com/redrally/redrally/internal/engine/wire"
)

// Driver borrows a rueidis client. It builds every command as an arbitrary
// write, which rueidis never retries.
type Driver struct {
	client    rueidis.Client
	clustered bool
}

// New checks that client can keep the transport's rules.
func New(client rueidis.Client) (*Driver, error) {
	if err := inspect(client); err != nil {
		return nil, err
	}
	return &Driver{client: client, clustered: client.Mode() == rueidis.ClientModeCluster}, nil
}

// Clustered implements [wire.Driver].
func (d *Driver) Clustered() bool { return d.clustered }

// Send implements [wire.Driver].
func (d *Driver) Send(ctx context.Context, commands []wire.Command) {
	if commands[len(commands)-1].Wait > 0 {
		d.sendPinned(ctx, commands)
		return
	}
	if len(commands) == 1 {
		report(&commands[0], d.client.Do(ctx, d.build(&commands[0])))
		return
	}
	built := make([]rueidis.Completed, len(commands))
	for i := range commands {
		built[i] = d.build(&commands[i])
	}
	for i, result := range d.client.DoMulti(ctx, built...) {
		report(&commands[i], result)
	}
}

// sendPinned sends a pipeline that ends with a WAIT. A dedicated client insists on
// a single slot, so every command claims the last one's.
func (d *Driver) sendPinned(ctx context.Context, commands []wire.Command) {
	client, release := d.client.Dedicate()
	defer release()
	built := make([]rueidis.Completed, len(commands))
	for i := range commands {
		built[i] = d.route(client.B().Arbitrary(commands[i].Args...).Build(), commands[len(commands)-1].Key)
	}
	for i, result := range client.DoMulti(ctx, built...) {
		report(&commands[i], result)
	}
}

// Block implements [wire.Driver].
func (d *Driver) Block(ctx context.Context, command *wire.Command, _ time.Duration) {
	built := d.client.B().Arbitrary(command.Args...).Blocking()
	report(command, d.client.Do(ctx, d.route(built, command.Key)))
}

func (d *Driver) build(command *wire.Command) rueidis.Completed {
	return d.route(d.client.B().Arbitrary(command.Args...).Build(), command.Key)
}

func (d *Driver) route(built rueidis.Completed, key string) rueidis.Completed {
	if d.clustered {
		return built.SetSlot(key)
	}
	return built
}

func report(command *wire.Command, result rueidis.RedisResult) {
	message, err := result.ToMessage()
	if err == nil || rueidis.IsRedisNil(err) {
		command.Reply, command.Err = convert(&message), nil
		return
	}
	if reply, ok := rueidis.IsRedisErr(err); ok {
		err = wire.NewServerError(reply.Error())
	} else if isOwnDialError(err) || errors.Is(err, rueidis.ErrNoSlot) {
		err = wire.NotSent(err)
	}
	command.Err = err
}

// isOwnDialError does not look inside err. When a refresh of credentials fails,
// rueidis gives that error to the commands in flight, and it may well wrap a failed
// dial to the service that issues them.
func isOwnDialError(err error) bool {
	op, ok := err.(*net.OpError) //nolint:errorlint // as above
	return ok && op.Op == "dial"
}

// convert asks for a message's type first, so no accessor can fail.
func convert(message *rueidis.RedisMessage) wire.Value {
	switch {
	case message.IsString():
		text, _ := message.ToString()
		return wire.Value{Type: wire.String, Text: text}
	case message.IsInt64():
		n, _ := message.ToInt64()
		return wire.Value{Type: wire.Int, Int: n}
	case message.IsNil():
		return wire.Value{}
	case message.IsArray():
		array, _ := message.ToArray()
		items := make([]wire.Value, len(array))
		for i := range array {
			items[i] = convert(&array[i])
		}
		return wire.Value{Type: wire.Array, Items: items}
	case message.IsMap():
		entries, _ := message.ToMap()
		items := make([]wire.Value, 0, 2*len(entries))
		for key, value := range entries {
			items = append(items, wire.Value{Type: wire.String, Text: key}, convert(&value))
		}
		return wire.Value{Type: wire.Array, Items: items}
	case message.IsFloat64():
		f, _ := message.ToFloat64()
		return wire.Double(f)
	case message.IsBool():
		b, _ := message.ToBool()
		return wire.Bool(b)
	}
	text, err := message.ToString()
	if err != nil {
		return wire.Value{Type: wire.Error, Text: err.Error()}
	}
	return wire.Value{Type: wire.String, Text: text}
}
