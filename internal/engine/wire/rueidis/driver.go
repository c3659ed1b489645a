// Package rueidis implements [wire.Driver] on rueidis.
package rueidis

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/run"
)

const (
	// connections is what the driver allows itself of rueidis's pool of 1,024. Each has about
	// a megabyte of buffers.
	connections = 64
	// quitPatience is how long a connection that is to be closed may take to answer.
	quitPatience = 50 * time.Millisecond
)

// Driver borrows a rueidis client. It builds every command as an arbitrary write, which
// rueidis never retries, and marks each pipeline as blocking. That takes a connection from a pool
// instead of the one that everything shares, where a command would wait behind all others,
// and which rueidis keeps when it goes silent or its server becomes a replica.
type Driver struct {
	client    rueidis.Client
	clustered bool

	// rueidis does not tell how many connections are idle, but they are no more than have been
	// in use at once since they were last all closed.
	inUse, peak atomic.Int32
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

// Connections implements [wire.Driver].
func (*Driver) Connections() int { return connections }

// Send implements [wire.Driver].
func (d *Driver) Send(ctx context.Context, commands []wire.Command) {
	defer d.inUse.Add(-1)
	if count := d.inUse.Add(1); count > d.peak.Load() {
		d.peak.Store(count)
	}
	d.send(ctx, commands)
}

func (d *Driver) send(ctx context.Context, commands []wire.Command) {
	if d.clustered && commands[len(commands)-1].Wait > 0 {
		d.sendPinned(ctx, commands)
		return
	}
	if len(commands) == 1 {
		d.Block(ctx, &commands[0], 0)
		return
	}
	// One blocking command takes the whole pipeline to the pool. On a Cluster it must be one
	// that is never redirected: rueidis miscounts its replies after an ASK, and panics.
	built := make([]rueidis.Completed, 0, len(commands)+1)
	if d.clustered {
		built = append(built, d.build(&wire.Command{Key: commands[0].Key, Args: []string{"PING"}}, true))
	}
	extra := len(built)
	for i := range commands {
		built = append(built, d.build(&commands[i], len(built) == 0))
	}
	for i, result := range d.client.DoMulti(ctx, built...)[extra:] {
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
	results := client.DoMulti(ctx, built...)
	for i, result := range results {
		report(&commands[i], result)
	}
	if results[len(results)-1].NonRedisError() != nil {
		client.Close()
	}
}

// Block implements [wire.Driver].
func (d *Driver) Block(ctx context.Context, command *wire.Command, _ time.Duration) {
	report(command, d.client.Do(ctx, d.build(command, true)))
}

// Reconnect implements [wire.Driver]. rueidis has no call for it, but it closes a connection
// on which a command fails, as one does that follows a QUIT.
func (d *Driver) Reconnect(ctx context.Context, key string, count int) {
	if count > 1 {
		count = min(count, max(int(d.peak.Swap(d.inUse.Load())), 1))
	}
	ctx, cancel := context.WithTimeout(ctx, 2*quitPatience)
	defer cancel()
	hasty := earlyDeadline{ctx, time.Now().Add(quitPatience)}
	var quits sync.WaitGroup
	for range count {
		quits.Go(func() {
			_ = run.Call(func() error { // the client runs the user's hooks
				d.send(hasty, []wire.Command{{Key: key, Args: []string{"QUIT"}}, {Key: key, Args: []string{"PING"}}})
				return nil
			})
		})
	}
	quits.Wait()
}

// earlyDeadline times a connection out before the context ends. Only then does a Cluster
// client take the silence for a reason to read its slot map again.
type earlyDeadline struct {
	context.Context //nolint:containedctx // it is that context
	deadline        time.Time
}

func (c earlyDeadline) Deadline() (time.Time, bool) { return c.deadline, true }

func (d *Driver) build(command *wire.Command, blocking bool) rueidis.Completed {
	arbitrary := d.client.B().Arbitrary(command.Args...)
	if blocking {
		return d.route(arbitrary.Blocking(), command.Key)
	}
	return d.route(arbitrary.Build(), command.Key)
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
	} else if errors.Is(err, rueidis.ErrNoSlot) {
		// A dial error is no such proof. When a refresh of credentials fails, rueidis gives
		// that error to the commands in flight, and it may be a dial to the issuing service.
		err = wire.NotSent(err)
	}
	command.Err = err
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
