// Qwen Code waits for about 80 s between its retries, and has no setting for that. With this file
// preloaded, those waits are 40 times shorter. No other timer changes.
const realSetTimeout = globalThis.setTimeout;
const IN_A_RETRY = /\n +at delay\d* \([^\n]*@qwen-code/;

globalThis.setTimeout = Object.assign(
  (callback, ms, ...rest) =>
    realSetTimeout(callback, ms >= 1000 && IN_A_RETRY.test(new Error().stack) ? ms / 40 : ms, ...rest),
  realSetTimeout,
);
