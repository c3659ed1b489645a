CREATE TABLE IF NOT EXISTS "outbox_versions" (version integer PRIMARY KEY);

-- Events that have not been sent. All times are microseconds since 1970 UTC.
CREATE TABLE "outbox" (
    seq       bigint GENERATED ALWAYS AS IDENTITY,
    added_at  bigint NOT NULL,
    due_at    bigint,                      -- set while waiting
    parked_at bigint,                      -- set while parked
    attempts  integer NOT NULL DEFAULT 0,
    failures  integer NOT NULL DEFAULT 0,  -- attempts and outages
    state     smallint NOT NULL DEFAULT 0, -- 0 ready, 1 held behind its key, 2 waiting to be retried, 3 parked
    id        text NOT NULL,
    topic     text NOT NULL,
    key       text NOT NULL,
    headers   text NOT NULL,               -- a JSON object, or empty
    reason    text NOT NULL DEFAULT '',
    payload   bytea
);
CREATE UNIQUE INDEX "outbox_by_state" ON "outbox" (state, seq);
CREATE INDEX "outbox_by_key" ON "outbox" (key, state DESC, seq) WHERE state <> 0 AND key <> '';
CREATE INDEX "outbox_by_due" ON "outbox" (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX "outbox_by_id" ON "outbox" (id) WHERE parked_at IS NOT NULL;
ALTER TABLE "outbox" ADD PRIMARY KEY USING INDEX "outbox_by_state";

-- Sent events, kept apart so that their number has no bearing on the relay.
CREATE TABLE "outbox_sent" (
    sent_at bigint NOT NULL,
    seq     bigint NOT NULL,
    id      text NOT NULL,
    topic   text NOT NULL,
    key     text NOT NULL,
    headers text NOT NULL,
    payload bytea,
    PRIMARY KEY (sent_at, seq)
);

-- One row for each relay that has work in hand.
CREATE TABLE "outbox_leases" (
    owner      text PRIMARY KEY,
    expires_at bigint NOT NULL,
    seqs       text NOT NULL -- a JSON array
);

INSERT INTO "outbox_versions" (version) VALUES (1);

INSERT INTO outbox (seq, added_at, due_at, parked_at, attempts, failures, state, id, topic, key, headers, reason, payload)
OVERRIDING SYSTEM VALUE VALUES (2, :stored_at -59523, NULL, :stored_at -19089, 1, 1, 3, 'parked', 'match', 'zoë {1}: 50%,*', '{"note":"it''s zoë {1}: 50%,*"}', 'zoë {1}: 50%,*', '\x7061726b656400ff');
INSERT INTO outbox (seq, added_at, due_at, parked_at, attempts, failures, state, id, topic, key, headers, reason, payload)
OVERRIDING SYSTEM VALUE VALUES (3, :stored_at -59523, NULL, NULL, 0, 0, 1, 'held', 'match', 'zoë {1}: 50%,*', '{"note":"it''s zoë {1}: 50%,*"}', '', '\x68656c6400ff');
INSERT INTO outbox (seq, added_at, due_at, parked_at, attempts, failures, state, id, topic, key, headers, reason, payload)
OVERRIDING SYSTEM VALUE VALUES (4, :stored_at -59523, :stored_at +1799980911, NULL, 1, 1, 2, 'waiting', 'match', 'bob', '{"note":"it''s zoë {1}: 50%,*"}', 'later', '\x77616974696e6700ff');
INSERT INTO outbox (seq, added_at, due_at, parked_at, attempts, failures, state, id, topic, key, headers, reason, payload)
OVERRIDING SYSTEM VALUE VALUES (5, :stored_at -5800, NULL, NULL, 0, 0, 0, 'leased', 'match', 'cy', '{"note":"it''s zoë {1}: 50%,*"}', '', '\x6c656173656400ff');
INSERT INTO outbox (seq, added_at, due_at, parked_at, attempts, failures, state, id, topic, key, headers, reason, payload)
OVERRIDING SYSTEM VALUE VALUES (6, :stored_at -361, NULL, NULL, 0, 0, 0, 'bare', '', '', '', '', NULL);

INSERT INTO outbox_sent (sent_at, seq, id, topic, key, headers, payload)
OVERRIDING SYSTEM VALUE VALUES (:stored_at -20693, 1, 'sent', 'match', 'amy', '{"note":"it''s zoë {1}: 50%,*"}', '\x73656e7400ff');

INSERT INTO outbox_leases (owner, expires_at, seqs)
OVERRIDING SYSTEM VALUE VALUES ('JPfm9dX8-Pnuyn7k8HcQ8w', :stored_at +29997623, '[5]');
SELECT setval(pg_get_serial_sequence('outbox', 'seq'), max(seq)) FROM outbox;
