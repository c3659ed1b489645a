package keys

// IdempotencyRecord is the family of package idempotency.
var IdempotencyRecord = declare(Family{
	Pattern: "idempotency", Layout: "{<store>:<scope>:<key>}", Type: Hash, Role: State,
	Holds: "One request. `fingerprint`: a digest of what was asked; `owner`: the call that runs it, or that answered it; " +
		"`until`: the end of its lease; " +
		"`answer`: the encoded answer after `=`, or after `!` why it could not be kept; `ended`: the last calls that gave up",
	Expiry:   "`TTL` after the answer or the end of the lease; one `Lease` after a failure",
	Bound:    "`MaxAnswerSize`",
	Recovery: "A repeat of the request runs its function again",
})
