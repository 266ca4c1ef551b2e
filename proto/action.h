/* An action is a rendered step: all that is needed to perform it, as one JSON object.
 *
 *   {kind: "http",   delivery_id, timeout, method, url, headers, body, connection, private_ok}
 *   {kind: "read",   those of "http" but body, and parse: the mode and its options}
 *   {kind: "exec",   delivery_id, timeout, argv, stdin, directory}
 *   {kind: "sql",    delivery_id, timeout, connection, query, params}
 *   {kind: "notify", delivery_id, timeout, channel, message, title, severity, dedup_key, resolve,
 *                    event, html, key, receiver}
 *   {kind: "websub", timeout, url, body, proxy, untrusted, url_is}, a request to a feed's hub
 *
 * `channel` and `connection` are checked options (proto/options/options.h). `body`, `stdin` and
 * `event`, the CloudEvent, are text. `private_ok` says that the URL's host is written in the
 * config, not made from an item. Values in `message` and `title` are already escaped for the
 * channel; the worker cuts them to its limits. `html` says that `message` is HTML, `key` is a Kafka
 * record's, and `receiver` is the one of the channel's list to send to, if not all. */
#pragma once
