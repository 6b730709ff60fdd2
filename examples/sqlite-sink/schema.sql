CREATE TABLE refunds (
    order_id   TEXT NOT NULL,
    cents      INTEGER NOT NULL,
    -- The tool passes on the ids of its call.
    session_id TEXT,
    request_id TEXT
);

-- The trigger runs in the writer's transaction, so no refund goes without its effect.
CREATE TABLE outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, effect TEXT NOT NULL);

CREATE TRIGGER report_refund AFTER INSERT ON refunds
BEGIN
    INSERT INTO outbox (effect) VALUES (json_object(
        'effect_id',   lower(hex(randomblob(16))),
        'session_id',  NEW.session_id,
        'request_id',  NEW.request_id,
        'operation',   'refund',
        'target',      NEW.order_id,
        'arguments',   json_object('order', NEW.order_id, 'cents', NEW.cents),
        'observed_at', strftime('%Y-%m-%dT%H:%M:%fZ', 'now')
    ));
END;
