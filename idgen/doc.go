// Package idgen makes unique IDs of three kinds.
//
//   - [NewUUIDv7] needs no set-up and no Redis. Choose it if 16 bytes will do.
//   - A [Snowflake] mints 64-bit IDs that sort by time. [LeaseSnowflake] gets its node
//     number from Redis, and [NewSnowflake] takes one from the caller.
//   - A [Sequence] hands out short numbers, for people to read and type. Its blocks
//     come from Redis ([NewSequence]) or from a function ([NewSequenceFrom]).
//
// None of them is a secret. Snowflakes and sequence numbers can be guessed, and
// Snowflakes and UUIDs tell when they were made. Never use one as a session token,
// an invitation code or the only thing that guards a URL. To show a Snowflake in public,
// pass it through a [Mask], whose text tells neither its time nor its neighbours.
//
// # Leased node numbers
//
// A lease is the sole right to stamp a node number with the milliseconds up to a
// ceiling, which each renewal moves to Redis's time plus [Config.Reserve]. A
// generator never mints above its ceiling, and the number's next owner starts above
// it. So a crash, a pause of any length or a wrong clock can stop a generator, but
// cannot make a duplicate.
//
// In an outage a generator mints on until its ceiling, then fails with
// [redrally.ErrUnavailable], and recovers by itself, under another number if its own
// was taken. A lost reply or a late request at worst keeps a number idle for one
// reserve.
//
// Renewals pass all other work, so the process's own overload never stops a generator.
//
// If Redis loses its data, the new registry starts one reserve after its creation,
// above every ceiling that the old one gave. That holds if Redis's clock has not gone
// back and Reserve was not shortened at the same time. A failover to a replica that
// lacks the latest writes, or a restart from an old snapshot, is not detected: if a
// number whose lease it forgot is leased again before its holder's next renewal, the
// two can mint the same IDs until that renewal, for one reserve at most.
// [Config.WaitReplicas] closes that gap for a failover to a replica that it waited for.
//
// # Sequences
//
// In an outage a Sequence uses up the numbers in hand and then fails. A lost reply
// leaves a gap. A lost counter is [ErrNoSequence], never a new start. A failover, or a
// restart from an old snapshot, can roll a Redis sequence back, so that numbers are
// handed out twice; one Sequence never repeats its own. [SequenceConfig.WaitReplicas]
// prevents that for a failover to a replica that it waited for.
package idgen
