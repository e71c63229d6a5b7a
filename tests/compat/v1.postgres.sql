SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA meta_harness;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE meta_harness.answers (
    scope text NOT NULL COLLATE pg_catalog."C",
    request_id text NOT NULL COLLATE pg_catalog."C",
    run_id text NOT NULL COLLATE pg_catalog."C",
    token text NOT NULL,
    value text NOT NULL
);
CREATE TABLE meta_harness.blobs (
    hash text NOT NULL COLLATE pg_catalog."C",
    deflated bigint NOT NULL,
    bytes bytea NOT NULL
);
CREATE TABLE meta_harness.branches (
    "position" bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    run_id text NOT NULL COLLATE pg_catalog."C",
    line_id text NOT NULL COLLATE pg_catalog."C",
    scope text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    kind text NOT NULL,
    workflow text NOT NULL,
    needs text NOT NULL COLLATE pg_catalog."C",
    spec text NOT NULL,
    input text NOT NULL,
    forkable bigint NOT NULL,
    parent_id text COLLATE pg_catalog."C",
    parent_checkpoint_id text COLLATE pg_catalog."C",
    predecessor_id text COLLATE pg_catalog."C",
    successor_id text COLLATE pg_catalog."C",
    base_id text COLLATE pg_catalog."C",
    head_id text COLLATE pg_catalog."C",
    head_step bigint,
    status text NOT NULL,
    queue_rank bigint,
    fence bigint DEFAULT 0 NOT NULL,
    owner text,
    owner_process text,
    lease_expires_at bigint,
    last_commit text,
    crashes bigint DEFAULT 0 NOT NULL,
    wait_reason text,
    requests text,
    wake_at bigint,
    result text,
    error text,
    created_at bigint NOT NULL,
    ended_at bigint
);
ALTER TABLE meta_harness.branches ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME meta_harness.branches_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE meta_harness.checkpoints (
    id text NOT NULL COLLATE pg_catalog."C",
    run_id text NOT NULL COLLATE pg_catalog."C",
    branch_id text NOT NULL COLLATE pg_catalog."C",
    parent_id text COLLATE pg_catalog."C",
    step bigint NOT NULL,
    seq bigint NOT NULL,
    fence bigint NOT NULL,
    label text NOT NULL,
    next text NOT NULL,
    workspace text,
    created_at bigint NOT NULL,
    depth bigint NOT NULL,
    credit bigint NOT NULL,
    state text NOT NULL
);
CREATE TABLE meta_harness.children (
    scope text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    run_id text NOT NULL COLLATE pg_catalog."C",
    line_id text NOT NULL COLLATE pg_catalog."C",
    shared bigint NOT NULL,
    fingerprint text NOT NULL,
    step bigint NOT NULL
);
CREATE TABLE meta_harness.events (
    run_id text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    branch_id text NOT NULL COLLATE pg_catalog."C",
    checkpoint_id text COLLATE pg_catalog."C",
    type text NOT NULL COLLATE pg_catalog."C",
    data text NOT NULL,
    at bigint NOT NULL
);
CREATE TABLE meta_harness.holds (
    run_id text NOT NULL COLLATE pg_catalog."C",
    hash text NOT NULL COLLATE pg_catalog."C",
    held_at bigint NOT NULL
);
CREATE TABLE meta_harness.items (
    namespace text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL,
    created_at bigint NOT NULL,
    updated_at bigint NOT NULL
);
CREATE TABLE meta_harness.pending_edits (
    "position" bigint NOT NULL,
    branch_id text NOT NULL COLLATE pg_catalog."C",
    edits text NOT NULL
);
ALTER TABLE meta_harness.pending_edits ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME meta_harness.pending_edits_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE meta_harness.pruned_runs (
    id text NOT NULL COLLATE pg_catalog."C",
    pruned_at bigint NOT NULL
);
CREATE TABLE meta_harness.reservations (
    run_id text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    branch_id text NOT NULL COLLATE pg_catalog."C",
    fence bigint NOT NULL,
    cost_usd double precision NOT NULL,
    tokens bigint NOT NULL
);
CREATE TABLE meta_harness.runs (
    "position" bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    workflow text NOT NULL,
    main_line text NOT NULL COLLATE pg_catalog."C",
    max_running bigint,
    max_cost_usd double precision,
    max_tokens bigint,
    spent_cost_usd double precision DEFAULT 0 NOT NULL,
    spent_tokens bigint DEFAULT 0 NOT NULL,
    aside_cost_usd double precision DEFAULT 0 NOT NULL,
    aside_tokens bigint DEFAULT 0 NOT NULL,
    created_at bigint NOT NULL
);
ALTER TABLE meta_harness.runs ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME meta_harness.runs_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE meta_harness.schema_version (
    version bigint NOT NULL
);
CREATE TABLE meta_harness.waits (
    branch_id text NOT NULL COLLATE pg_catalog."C",
    group_index bigint NOT NULL,
    line_id text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE meta_harness.workers (
    id text NOT NULL COLLATE pg_catalog."C",
    hostname text NOT NULL,
    pid bigint NOT NULL,
    process text NOT NULL,
    concurrency bigint NOT NULL,
    run_id text COLLATE pg_catalog."C",
    lease_ms bigint NOT NULL,
    started_at bigint NOT NULL,
    seen_at bigint NOT NULL
);
INSERT INTO meta_harness.blobs VALUES ('15e245a8cbd848a1d159f7d3724650af5b62ec1987965b121a8394baef8dc974', 0, '\x7b22656e747279223a222f746d702f636f6d7061742d70726f6a6563742f73746570732e7473222c22726f6f74223a222f746d702f636f6d7061742d70726f6a656374222c22637764223a222f746d702f636f6d7061742d70726f6a656374222c22686f73744d6f64756c6573223a5b226d6574612d6861726e657373222c226e6f64653a6673225d2c22696e636c75646564223a5b5d7d');
INSERT INTO meta_harness.blobs VALUES ('9c51765579a6b0cbb3e889fa560dd5a6ccdc5288c560cad3af66b782a04539bc', 1, '\xad565b6fdb36147ef7af382186822c5425c0306070a05d7ac336204d316fd8836ba8b47464ab91488d3c8a6db8feefc3a124cbae93b7e52189c8efdcbe7363668d2748d31a49ffa69d41ef7fb39e2081556597bafa6b5dfaf96c572f6d1517d649c1c057eb0e19afad272fd4225e21c9b26eaca3980171eb2a1581c37fdbd221249706e2feee76f2a81da469e6501323ef975f30a3b8fb1e6e732c3e3adb8cd73916a5413e4347bb01b642badf183e7d8b3e1bd1e339a3f9ce950d597729f741d7e89f130c9727321f9d257b5f9cc1c319ed1abc2f06e45afbdeab11d9b028c3e2f1f63412a36b264392762ba4081e75d5a282e42748d39e8ce39d60b08860dfa122c8ac29ca55ebf4b2c229906b110e6af026b3756dcd1f33d69e2d23a86d1ef416adc9a8b406d2b44f8d54b09f0090db85bf000ea9758625e0eb5790371164cb799a8eec068264b654f39bc54249c9c804f6805bae0c3f85fd010e2aee3f3bdbe1f770743b013840a6295b83c4ce3e00ad9ddd04b309dc44800135398c11353bce39e74d928da070b68e00b7193614418e3e0b117230650192afe1c50b60fa6d11d0902409081b4a4f70701777033d6270aab00e6485040fb8035bc0250f6c47a909841f367c95a663b6e34c575570f701778afd61455749d23b3e08c269c66dc4284ef50a690ab2cb9cb3f5fc01778b08d0b435f679bf921c79e8bd31435cfb8180a048298e9561f128196a05e03039269cecedc836d977b33b66bab67904a5ff6073bcb33946d0d56a70a9af4d4842d6ae12306d55c1cfc73e9781adbe7f589352c0d51131c2f6e9941380eb6bf8bd005a2374d3051d941e4a03c6e60899ad1b4de5b2ac4adab12904eb80d60cf1602c8136f06e76d7292aca0a81d69a60ad3d2c110d77ca233ac21cc8828637436f0468eb4bb3020daff512ab579d8ec1226b72daf8c2ba1a6419630c224dd1dfd9bcad50040b6c3f58f1482ae2200c78a44e91c8b1d06d45822d737c47dba20e3a869610c09576196eccd57c649ff378d53726ff8d476702ed173363307f1c1b53e6efbc82fac901d33eb5d104183451ea7632b9be069efe53f66c5af830c6fbc191f2595a703f723abb7923b9fdc4a98890a783a0ad8efd7e4ec093dba383f8b9e8cd8b453f144e5d3b5d5567fef145daefb0e79c3c15fe5f3c3d53f88dbb9eb0f131752c76957e4662683af90dbd92f3c0dbb317b888ea5ceaf43a887662b0872fb63470e806614768a3692d3ae51ebbb5908481ff84a9b8dbc5ff58f7505476a3a424db945904196dc330c8681b7380526c5c49bca9bab9f5f9d7aa02bdb42dc177fb2073883f0f31e54e17f49e3b3681eb97f04b9a7efcfbcf77690a2faf214d79e3c94e0b3b2f79173de55ad63a87865e3b6db2b5922ade58f7e01b9d6104229888694b420d5f6c50f4ac869cf0b2e536e581f78c8d6fc3d77e673290a5695a1a49e0eacfc25b6b4eb8a50524a037ba2466290e31ccc76fdfe88d91a2a75e44d0ff1741d01a07b2d44271cd774a432c673a3bc6c3f9917176024e03e91b350e89e1e0673b932979245faa0866e44ab392ec35278735f40f813d5049fcc410ef4be74944b0dc4d4fd59f965c7c918b328f40d3f422bd0637f05613ca1b9e9a7ae59f86cc90e45c68b150112c6dbe9b82f8b47dffe6d38d881d36a849fe80df2b3884c1704295367e83ee8c2bed1fa4d04de3ec63f790eae3ea2b8483ecb7621ff958d24dbbac4abf3e522cf710c771108ca0331501af93336206de1deafc19da454bc58f42c18149e7e75b372cc353ecbc34b587be4a794bff07');
INSERT INTO meta_harness.blobs VALUES ('a89efd62e72488a850a2b870f279ab686f5d2cab6d8150a515e9572cf0d393c7', 0, '\x7b22656e7472696573223a5b5b226d616e69666573742e6a736f6e222c3432302c2231356532343561386362643834386131643135396637643337323436353061663562363265633139383739363562313231613833393462616566386463393734222c3135325d2c5b22776f726b666c6f772e6d6a73222c3432302c2239633531373635353739613662306362623365383839666135363064643561366363646335323838633536306361643361663636623738326130343533396263222c333032355d5d7d');
INSERT INTO meta_harness.blobs VALUES ('d801aa1fb7ddcc330a5e3173372ea6af4a3d08ec58074478e85aa5603e926658', 0, '\x7b22656e7472696573223a5b5d7d');
INSERT INTO meta_harness.blobs VALUES ('0084639d475f84cb41aac9e24785771bb58ee85ff8050666cb5ac3867e3a2543', 1, '\xad564d6fdb3810bdfb574c7428484065022cf69240dd4dbbe9a60ba4299adcb281404b234b1b89d492a32486ebffbe18eacb8e9b620ff5c1b6c837336fde0c87caacf10469da20e94bed0c7a7f693d4102abda2e757d5b56feee66dd2c6dad0aeb44c4c0b7658f54a5f5e42379af5648a26a5aeb48314075ae963138fcb7ab1c427218400d7b678b47ed204d33879a1879bdfc073352fdf3b89b63f1c5d976deceb1a80cf21a3a5a8fb015d2f593e1d53fd067337a5e6734efb9aa25eb0eed3eeb06fd6b866173c7e68bb364af8b3d7858a3758bd7c5882cb51f58cdc8964d19a6e6dddd4c32db34d6fc750309886c1943637309c93b283a9351650da4e920a090b05900905b875f0087d439c316f0ed1b889318b2e55d9ace1a843444b6947727f7f752084626b0017ce6faf953d86c612bd5f0d8c70edfe3d2d902600b99a6ac04817d7c002a9d7d0a6113388901036ab11d55c86cbbe6cab0ba826c0c85b34d0cf89c614b31e4e8b3902127531520781bdebc0116c916010d499240644383449cdcc1de284f34922aac035123c103aec11670a803c7917201e1c3818fd274ae89ca745d07ba0fb896cc871d1d25c9407c340448d3a14947740c1b58219d82e82be76c73f780ebfb18d0740d3abdacf1148e04671e4ec85c21eed02040cce1a4e45c19a6664bd8ca5ee0a9e064cf66b5c95edc5cb1d28dcd63a8fc679be395cd3106d26e85142889fe3f24a16a470998aeaee1b7e9348aa0d6d0e5ec494ae0ee88193196532c008e8fe153015422f433001d541e2a03c6e608996d5a4dd5b2aa2b5a732804eb804a86783096401bb8b8b9ea1d15558d40a52628b58725a281cc9a4774843990050d1fc6b311a09dafcc0a34bcd74bacdff63ec688ecc969e30beb1a10954205519aa2bfb2795763142270fc10c523c9989330e0917a47518e85ee6a8a3832e737c58e9ae0633c121170a71da6abb89b27f5b98e47c3c1e45f359309b24f1d146a14c3149e7be951d71d9eb27efb1d44ae43d87265fa72c60b60d042cab3c5e2f81878469ffe5e6bb3ca4a5d99e3cc3a3c6ed07bbd421fa6ef3049d2713174e33881041fc8e8874e22b13b2bba7a1a09fb1a7df71ae821fe2e7a8d61743f0c9257d2e1c4564eb7e55e2ad3eaffc865c2feec3c66c7dfcb61f722dde3ce1be970c3be467fd7f8a7d0de73f8826e905751df2cfd09dfef95306dc4cb3612dc817cbb0f26931c21a97d9b69efa5d18118fb76bbdb93e90df5af122fe3aa73632c69be3fd5576b496c40297580ba1acec60edab798c54015f1c83e309881312cd73f0484b1cd9a044df9cae0f10209187c3a741c12f9939b5b84bf52e93ce7512ea2dce982a278b85cc46624177dac9ce70d26c297ffc07657289575cea1a1f74e9bac9442aa2a8f613cfda770b743665c55e79f065d44f4f7f3c70f9172d8a226f12bfe22e53d6ce50e39ddb6ce3e22d31b88f1804adef1e3e8f09530975da3cd186987ffd420aa3284ce752dc91de733838b7c85c3ab683a1bdddc9e7fbde5811a640b540370d2311a39cbb3453fcdc2ebd47e99b487a1627cd3fe07');
INSERT INTO meta_harness.blobs VALUES ('243618d525946ab5af7cd952ac80201be585bddffcca201c4a93bcd7ed7e382b', 0, '\x7b22656e747279223a222f746d702f636f6d7061742d70726f6a6563742f67726170682e7473222c22726f6f74223a222f746d702f636f6d7061742d70726f6a656374222c22637764223a222f746d702f636f6d7061742d70726f6a656374222c22686f73744d6f64756c6573223a5b22406c616e67636861696e2f636f72652f6d65737361676573222c22406c616e67636861696e2f6c616e676772617068222c226d6574612d6861726e657373225d2c22696e636c75646564223a5b5d7d');
INSERT INTO meta_harness.blobs VALUES ('6b3933959c7c4dafa8448e847aed836ccb616f537cb843d36250c784c53a9e07', 0, '\x7b22656e7472696573223a5b5b226d616e69666573742e6a736f6e222c3432302c2232343336313864353235393436616235616637636439353261633830323031626535383562646466666363613230316334613933626364376564376533383262222c3139325d2c5b22776f726b666c6f772e6d6a73222c3432302c2230303834363339643437356638346362343161616339653234373835373731626235386565383566663830353036363663623561633338363765336132353433222c323837355d5d7d');
INSERT INTO meta_harness.blobs VALUES ('c9e0d65905a05bf58e8ca16f188b43a5e5fb2c2a3080daca016f87ca4a285905', 1, '\x6d91c16edb301044ff65d02319d0ac242bfc82f4d05b81020d0c62252e6d2132259094d3c2e0bf17b4113787de88e5cedb9dd92b2e346f9c60ae38734a74acefd72bbec0609c2925088c3078d9ce14bedf3b2070a982c9c1a071adf6831aa51ebe8eb271cf7b39343b27f7e435a9b66fc9f7100874e6aaa9dc2d38f653608722302e2173c830f819a7cc4f1020e7a63c2d8166fbf64ef158b72b0291d3ba84c4f6cc991c65ba97f39f956170aa0ba2948380b56be423cf36537aab760e0243a4309e4c5e8c8be4334cd8e6b90824bab07b98d979ad147992ecfa4176aa53b2574ac96e6c876e18ba764f2d04568a1cf2b76affb3a2939d6e76d27bef65ebc767e77bd5a9beda8f9c729d7281690472828156ba933b2d75fb436ba37ab36b9f9a4effaa819f28049eed85639a9670bb8eb52953ccd6c268f1e956fa3fde7411f8d0dac41cea686ba7b06e37404df313affe3de0bb524ae53f22465ab638d688e76559219032af30ea2386db758a40e0df19e615f77c0f02ef71c95c2bffe88752fe02');
INSERT INTO meta_harness.blobs VALUES ('b0c46a702c81a17839693a8e25f94329a2a607ad8bff43fbf4afd34b89602ce4', 1, '\xedda4d6ac3301884e1bb0c5dcae084b83fba4a29e6ab250751470a91d2528c6fd65d2fd64557cd0d0a2fb39bc52c9ef5ac4a415e7d6faff6d03f75433f84eeb09b4367f37edfc5c1e2ee1086e9de1ee594ed14e557ddc9eb9a439c538e419bd354728bb9c9ebfb8b20800002082080000208208000020820800002082080000208208000020820800002082080000208208000020820f0ff05e46421a4964ab6657cfbb0cbb1caaf9bd325d673c9358ea7d82c58b3dfba7d9ea3bc2cc9a995b28c932d4b957f7e714af9dd9614c6dbfe5aedf867e7f6a1b7fd00');
INSERT INTO meta_harness.blobs VALUES ('08567fc329b6a197ff3d27f1a7c5023a479684d5a418d5d37927b5011e0017ed', 1, '\xedd4311100300c03312e41f0804a23ecba95588968f2eeb335ef9ead927ab0033fe0000738c0010e7080031ce0000738c0010e7080031ce0000738c0010e7080031ce0000738c0010e7080031ce0000738c0010e7080031ce0000738c0010e7080031ce0000738c0010e7080031ce0000738c0010e7080031ce0000738c0010e7080031ce0000738c0010e7080031ce0000738c0010e7080031ce0000738c0010e7080031ce0000738c0010e7080031ce0000738c0010e7080031ce0000738c0010e7080031ce0000738c0010e7080031ce0000738c0010e7080031ce0000738c0010e7080031ce0000738c0010e708003351f');
INSERT INTO meta_harness.blobs VALUES ('2081ce0f07fad39212201eeb0a4308b4afe4b6ec0dfb9926c3e3abcdb31f14f3', 0, '\x416c6c2061626f75742074696465732e');
INSERT INTO meta_harness.blobs VALUES ('632fa8f8f24646a16b801426c4d5c6de88a734e4860c0cffb28d59898541b3ce', 0, '\x7b22656e7472696573223a5b5b2264726166742e747874222c3432302c2232303831636530663037666164333932313232303165656230613433303862346166653462366563306466623939323663336533616263646233316631346633222c31365d5d7d');
INSERT INTO meta_harness.branches OVERRIDING SYSTEM VALUE VALUES (3, '0b08ea7f51043cfd', 'f3cc93ab76179b2c', '0b08ea7f51043cfd', '0b08ea7f51043cfd', 'section', 'child', 'steps.ts:#1', 'code@1', '{"workflow":{"code":"a89efd62e72488a850a2b870f279ab686f5d2cab6d8150a515e9572cf0d393c7","export":"#1","file":"steps.ts"},"turn":"0b08ea7f51043cfd","inherits":[]}', '{"input":"tides","config":{}}', 1, 'c7e29eb71cf859fc', '449b7ec540a04a2f', NULL, NULL, NULL, '213f88bb41c43a85', 1, 'completed', NULL, 1, NULL, NULL, NULL, '1:2', 0, NULL, NULL, NULL, '"All about tides."', NULL, 1798236495457, 1798236495534);
INSERT INTO meta_harness.branches OVERRIDING SYSTEM VALUE VALUES (2, '17b04f202d42bd87', '359da9611c79b16e', '17b04f202d42bd87', '17b04f202d42bd87', 'graph', 'root', 'graph.ts', 'code@1', '{"workflow":{"code":"6b3933959c7c4dafa8448e847aed836ccb616f537cb843d36250c784c53a9e07","export":"default","file":"graph.ts"},"turn":"17b04f202d42bd87","inherits":[]}', '{"input":{"messages":[{"role":"user","content":"Write."}]},"config":{}}', 1, NULL, NULL, NULL, NULL, NULL, '03ba39efc41bc541', 2, 'waiting', NULL, 1, NULL, NULL, NULL, '1:3', 0, 'answer', '[{"id":"4a721e9d794841b7ca547a84bcd05427","reason":"answer","value":"{\"title\":\"First\"}"}]', NULL, NULL, NULL, 1798236495429, NULL);
INSERT INTO meta_harness.branches OVERRIDING SYSTEM VALUE VALUES (1, 'c7e29eb71cf859fc', 'f3cc93ab76179b2c', 'c7e29eb71cf859fc', 'c7e29eb71cf859fc', 'steps', 'root', 'steps.ts', 'code@1', '{"workflow":{"code":"a89efd62e72488a850a2b870f279ab686f5d2cab6d8150a515e9572cf0d393c7","export":"default","file":"steps.ts"},"turn":"c7e29eb71cf859fc","inherits":[],"workspace":"d801aa1fb7ddcc330a5e3173372ea6af4a3d08ec58074478e85aa5603e926658"}', '{"input":{"topic":"tides"},"config":{}}', 1, NULL, NULL, NULL, NULL, NULL, '6f2e6ec567f72340', 2, 'waiting', NULL, 2, NULL, NULL, NULL, '2:2', 0, 'answer', '[{"id":"approve","reason":"answer","value":"{\"title\":\"First\"}"}]', NULL, NULL, NULL, 1798236495420, NULL);
INSERT INTO meta_harness.branches OVERRIDING SYSTEM VALUE VALUES (5, '0e5acadb6245d571', '359da9611c79b16e', '0e5acadb6245d571', '0e5acadb6245d571', 'retitled', 'fork', 'graph.ts', 'code@1', '{"workflow":{"code":"6b3933959c7c4dafa8448e847aed836ccb616f537cb843d36250c784c53a9e07","export":"default","file":"graph.ts"},"turn":"17b04f202d42bd87","inherits":[{"scope":"17b04f202d42bd87","step":1}]}', '{"input":{"messages":[{"role":"user","content":"Write."}]},"config":{}}', 1, '17b04f202d42bd87', 'f7f5d38e295eed53', NULL, NULL, 'f7f5d38e295eed53', 'b139de76a0a250b5', 3, 'waiting', NULL, 1, NULL, NULL, NULL, '1:1', 0, 'answer', '[{"id":"4a721e9d794841b7ca547a84bcd05427","reason":"answer","value":"{\"title\":\"Second\"}"}]', NULL, NULL, NULL, 1798236495582, NULL);
INSERT INTO meta_harness.branches OVERRIDING SYSTEM VALUE VALUES (4, '56dd1dfb53901c35', 'f3cc93ab76179b2c', '56dd1dfb53901c35', '56dd1dfb53901c35', 'retitled', 'fork', 'steps.ts', 'code@1', '{"workflow":{"code":"a89efd62e72488a850a2b870f279ab686f5d2cab6d8150a515e9572cf0d393c7","export":"default","file":"steps.ts"},"turn":"c7e29eb71cf859fc","inherits":[{"scope":"c7e29eb71cf859fc","step":2}],"workspace":"d801aa1fb7ddcc330a5e3173372ea6af4a3d08ec58074478e85aa5603e926658"}', '{"input":{"topic":"tides"},"config":{}}', 1, 'c7e29eb71cf859fc', '6f2e6ec567f72340', NULL, NULL, '6f2e6ec567f72340', '2b8d2b73aec0e0ef', 3, 'waiting', NULL, 1, NULL, NULL, NULL, '1:1', 0, 'answer', '[{"id":"approve","reason":"answer","value":"{\"title\":\"Second\"}"}]', NULL, NULL, NULL, 1798236495573, NULL);
INSERT INTO meta_harness.checkpoints VALUES ('a2334e49dfcf2c20', 'f3cc93ab76179b2c', 'c7e29eb71cf859fc', NULL, 0, 3, 1, '"start"', '[]', 'd801aa1fb7ddcc330a5e3173372ea6af4a3d08ec58074478e85aa5603e926658', 1798236495457, 0, 65536, '{"kind":"steps","turn":"c7e29eb71cf859fc","input":{"topic":"tides"},"previous":{"$":"undefined"},"steps":{}}');
INSERT INTO meta_harness.checkpoints VALUES ('449b7ec540a04a2f', 'f3cc93ab76179b2c', 'c7e29eb71cf859fc', 'a2334e49dfcf2c20', 1, 4, 1, '"wait"', '[]', 'd801aa1fb7ddcc330a5e3173372ea6af4a3d08ec58074478e85aa5603e926658', 1798236495457, 1, 65452, '[[["calls","#spawn:section"],["0b08ea7f51043cfd"]],[["order"],[["#spawn:section"]]]]');
INSERT INTO meta_harness.checkpoints VALUES ('552bdbba5819c660', '359da9611c79b16e', '17b04f202d42bd87', NULL, 0, 3, 1, '"start"', '["draft"]', NULL, 1798236495473, 0, 65536, '{"kind":"graph","keys":{"":["messages","title","by"]},"graph":{"":{"$":"#c9e0d65905a05bf58e8ca16f188b43a5e5fb2c2a3080daca016f87ca4a285905"}},"at":"","turn":"17b04f202d42bd87"}');
INSERT INTO meta_harness.checkpoints VALUES ('f7f5d38e295eed53', '359da9611c79b16e', '17b04f202d42bd87', '552bdbba5819c660', 1, 4, 1, '"draft"', '["approve"]', NULL, 1798236495490, 1, 64799, '[[["graph","","values","branch:to:draft"],0],[["graph","","values","messages"],{"s":[[1,0,{"$":"class","c":"AIMessage","v":{"$":"#b0c46a702c81a17839693a8e25f94329a2a607ad8bff43fbf4afd34b89602ce4"}}]]}],[["graph","","values","title"],["First"]],[["graph","","values","by"],["17b04f202d42bd87"]],[["graph","","values","branch:to:approve"],[null]],[["graph","","saved"],{"id":["1f200afa-edca-6800-8001-0977aeb7c60d"],"parentId":["1f200afa-ed8b-6060-8000-6c5b6bb657a5"],"rest":{"ts":["2026-12-25T22:08:15.489Z"],"channel_versions":{"messages":[3],"branch:to:draft":[3],"title":[3],"by":[3],"branch:to:approve":[3]},"versions_seen":{"draft":[{"branch:to:draft":2}]}},"metadata":{"step":[1]},"next":{"0":["approve"]},"wrote":{"0":["draft"]}}]]');
INSERT INTO meta_harness.checkpoints VALUES ('03ba39efc41bc541', '359da9611c79b16e', '17b04f202d42bd87', 'f7f5d38e295eed53', 2, 5, 1, '"wait"', '["approve"]', NULL, 1798236495510, 2, 64565, '[[["writes","","1f200afa-edca-6800-8001-0977aeb7c60d","0569e1a4-04bd-515a-b1a7-3315eb13d527"],[{"path":"~__pregel_pull, approve","writes":[[-3,"__interrupt__",[{"id":"4a721e9d794841b7ca547a84bcd05427","value":{"title":"First"}}]]]}]]]');
INSERT INTO meta_harness.checkpoints VALUES ('26c199dc0ed8f8ba', 'f3cc93ab76179b2c', '0b08ea7f51043cfd', NULL, 0, 8, 1, '"start"', '[]', NULL, 1798236495525, 0, 65536, '{"kind":"steps","turn":"0b08ea7f51043cfd","input":"tides","previous":{"$":"undefined"},"steps":{}}');
INSERT INTO meta_harness.checkpoints VALUES ('213f88bb41c43a85', 'f3cc93ab76179b2c', '0b08ea7f51043cfd', '26c199dc0ed8f8ba', 1, 9, 1, '"write"', '[]', NULL, 1798236495525, 1, 65470, '[[["steps","write"],["All about tides."]],[["order"],[["write"]]]]');
INSERT INTO meta_harness.checkpoints VALUES ('6f2e6ec567f72340', 'f3cc93ab76179b2c', 'c7e29eb71cf859fc', '449b7ec540a04a2f', 2, 13, 2, '"draft"', '[]', '632fa8f8f24646a16b801426c4d5c6de88a734e4860c0cffb28d59898541b3ce', 1798236495553, 2, 65142, '[[["calls","#join"],[["All about tides."]]],[["order"],{"s":[[1,0,"#join"]]}],[["steps","draft"],[{"title":"First","by":"c7e29eb71cf859fc","at":{"$":"Date","v":0},"tags":{"$":"Set","v":["a"]},"body":{"$":"#08567fc329b6a197ff3d27f1a7c5023a479684d5a418d5d37927b5011e0017ed"}}]],[["order"],{"s":[[2,0,"draft"]]}]]');
INSERT INTO meta_harness.checkpoints VALUES ('2b8d2b73aec0e0ef', 'f3cc93ab76179b2c', '56dd1dfb53901c35', '6f2e6ec567f72340', 3, 16, 0, '"mod steps.draft.title"', '[]', '632fa8f8f24646a16b801426c4d5c6de88a734e4860c0cffb28d59898541b3ce', 1798236495573, 3, 65098, '[[["steps"],{"draft":{"title":["Second"]}}]]');
INSERT INTO meta_harness.checkpoints VALUES ('7ea74f692f3a9f34', '359da9611c79b16e', '0e5acadb6245d571', 'f7f5d38e295eed53', 2, 8, 0, '"mod title"', '["approve"]', NULL, 1798236495582, 2, 64755, '[[["graph","","values","title"],["Second"]]]');
INSERT INTO meta_harness.checkpoints VALUES ('b139de76a0a250b5', '359da9611c79b16e', '0e5acadb6245d571', '7ea74f692f3a9f34', 3, 10, 1, '"wait"', '["approve"]', NULL, 1798236495603, 3, 64520, '[[["writes","","1f200afa-edca-6800-8001-0977aeb7c60d","0569e1a4-04bd-515a-b1a7-3315eb13d527"],[{"path":"~__pregel_pull, approve","writes":[[-3,"__interrupt__",[{"id":"4a721e9d794841b7ca547a84bcd05427","value":{"title":"Second"}}]]]}]]]');
INSERT INTO meta_harness.children VALUES ('c7e29eb71cf859fc', '"section"', 'f3cc93ab76179b2c', '0b08ea7f51043cfd', 0, '536923bde058ad64', 1);
INSERT INTO meta_harness.events VALUES ('f3cc93ab76179b2c', 1, 'c7e29eb71cf859fc', NULL, 'branch_created', '{"name":"steps","kind":"root","parent_branch_id":null}', 1798236495420);
INSERT INTO meta_harness.events VALUES ('359da9611c79b16e', 1, '17b04f202d42bd87', NULL, 'branch_created', '{"name":"graph","kind":"root","parent_branch_id":null}', 1798236495429);
INSERT INTO meta_harness.events VALUES ('f3cc93ab76179b2c', 2, 'c7e29eb71cf859fc', NULL, 'claimed', '{"lease_generation":1,"worker_id":"worker","reclaimed":false}', 1798236495443);
INSERT INTO meta_harness.events VALUES ('359da9611c79b16e', 2, '17b04f202d42bd87', NULL, 'claimed', '{"lease_generation":1,"worker_id":"worker","reclaimed":false}', 1798236495443);
INSERT INTO meta_harness.events VALUES ('f3cc93ab76179b2c', 3, 'c7e29eb71cf859fc', 'a2334e49dfcf2c20', 'checkpoint', '{"step":0,"label":"start","next":[]}', 1798236495457);
INSERT INTO meta_harness.events VALUES ('f3cc93ab76179b2c', 4, 'c7e29eb71cf859fc', '449b7ec540a04a2f', 'checkpoint', '{"step":1,"label":"wait","next":[]}', 1798236495457);
INSERT INTO meta_harness.events VALUES ('f3cc93ab76179b2c', 5, '0b08ea7f51043cfd', NULL, 'branch_created', '{"name":"section","kind":"child","parent_branch_id":"c7e29eb71cf859fc"}', 1798236495457);
INSERT INTO meta_harness.events VALUES ('f3cc93ab76179b2c', 6, 'c7e29eb71cf859fc', '449b7ec540a04a2f', 'waiting', '{"reason":"children","request_ids":[],"wake_at":null}', 1798236495457);
INSERT INTO meta_harness.events VALUES ('359da9611c79b16e', 3, '17b04f202d42bd87', '552bdbba5819c660', 'checkpoint', '{"step":0,"label":"start","next":["draft"]}', 1798236495473);
INSERT INTO meta_harness.events VALUES ('359da9611c79b16e', 4, '17b04f202d42bd87', 'f7f5d38e295eed53', 'checkpoint', '{"step":1,"label":"draft","next":["approve"]}', 1798236495490);
INSERT INTO meta_harness.events VALUES ('359da9611c79b16e', 5, '17b04f202d42bd87', '03ba39efc41bc541', 'checkpoint', '{"step":2,"label":"wait","next":["approve"]}', 1798236495510);
INSERT INTO meta_harness.events VALUES ('359da9611c79b16e', 6, '17b04f202d42bd87', '03ba39efc41bc541', 'waiting', '{"reason":"answer","request_ids":["4a721e9d794841b7ca547a84bcd05427"],"wake_at":null}', 1798236495510);
INSERT INTO meta_harness.events VALUES ('f3cc93ab76179b2c', 7, '0b08ea7f51043cfd', NULL, 'claimed', '{"lease_generation":1,"worker_id":"worker","reclaimed":false}', 1798236495520);
INSERT INTO meta_harness.events VALUES ('f3cc93ab76179b2c', 8, '0b08ea7f51043cfd', '26c199dc0ed8f8ba', 'checkpoint', '{"step":0,"label":"start","next":[]}', 1798236495525);
INSERT INTO meta_harness.events VALUES ('f3cc93ab76179b2c', 9, '0b08ea7f51043cfd', '213f88bb41c43a85', 'checkpoint', '{"step":1,"label":"write","next":[]}', 1798236495525);
INSERT INTO meta_harness.events VALUES ('f3cc93ab76179b2c', 10, '0b08ea7f51043cfd', '213f88bb41c43a85', 'completed', '{}', 1798236495534);
INSERT INTO meta_harness.events VALUES ('f3cc93ab76179b2c', 11, 'c7e29eb71cf859fc', '449b7ec540a04a2f', 'woken', '{"cause":"children"}', 1798236495534);
INSERT INTO meta_harness.events VALUES ('f3cc93ab76179b2c', 12, 'c7e29eb71cf859fc', '449b7ec540a04a2f', 'claimed', '{"lease_generation":2,"worker_id":"worker","reclaimed":false}', 1798236495543);
INSERT INTO meta_harness.events VALUES ('f3cc93ab76179b2c', 13, 'c7e29eb71cf859fc', '6f2e6ec567f72340', 'checkpoint', '{"step":2,"label":"draft","next":[]}', 1798236495553);
INSERT INTO meta_harness.events VALUES ('f3cc93ab76179b2c', 14, 'c7e29eb71cf859fc', '6f2e6ec567f72340', 'waiting', '{"reason":"answer","request_ids":["approve"],"wake_at":null}', 1798236495556);
INSERT INTO meta_harness.events VALUES ('f3cc93ab76179b2c', 15, '56dd1dfb53901c35', '6f2e6ec567f72340', 'branch_created', '{"name":"retitled","kind":"fork","parent_branch_id":"c7e29eb71cf859fc"}', 1798236495573);
INSERT INTO meta_harness.events VALUES ('f3cc93ab76179b2c', 16, '56dd1dfb53901c35', '2b8d2b73aec0e0ef', 'checkpoint', '{"step":3,"label":"mod steps.draft.title","next":[]}', 1798236495573);
INSERT INTO meta_harness.events VALUES ('359da9611c79b16e', 7, '0e5acadb6245d571', 'f7f5d38e295eed53', 'branch_created', '{"name":"retitled","kind":"fork","parent_branch_id":"17b04f202d42bd87"}', 1798236495582);
INSERT INTO meta_harness.events VALUES ('359da9611c79b16e', 8, '0e5acadb6245d571', '7ea74f692f3a9f34', 'checkpoint', '{"step":2,"label":"mod title","next":["approve"]}', 1798236495582);
INSERT INTO meta_harness.events VALUES ('f3cc93ab76179b2c', 17, '56dd1dfb53901c35', '2b8d2b73aec0e0ef', 'claimed', '{"lease_generation":1,"worker_id":"worker","reclaimed":false}', 1798236495588);
INSERT INTO meta_harness.events VALUES ('359da9611c79b16e', 9, '0e5acadb6245d571', '7ea74f692f3a9f34', 'claimed', '{"lease_generation":1,"worker_id":"worker","reclaimed":false}', 1798236495588);
INSERT INTO meta_harness.events VALUES ('359da9611c79b16e', 10, '0e5acadb6245d571', 'b139de76a0a250b5', 'checkpoint', '{"step":3,"label":"wait","next":["approve"]}', 1798236495603);
INSERT INTO meta_harness.events VALUES ('359da9611c79b16e', 11, '0e5acadb6245d571', 'b139de76a0a250b5', 'waiting', '{"reason":"answer","request_ids":["4a721e9d794841b7ca547a84bcd05427"],"wake_at":null}', 1798236495603);
INSERT INTO meta_harness.events VALUES ('f3cc93ab76179b2c', 18, '56dd1dfb53901c35', '2b8d2b73aec0e0ef', 'waiting', '{"reason":"answer","request_ids":["approve"],"wake_at":null}', 1798236495606);
INSERT INTO meta_harness.holds VALUES ('f3cc93ab76179b2c', '15e245a8cbd848a1d159f7d3724650af5b62ec1987965b121a8394baef8dc974', 1798236495423);
INSERT INTO meta_harness.holds VALUES ('f3cc93ab76179b2c', '9c51765579a6b0cbb3e889fa560dd5a6ccdc5288c560cad3af66b782a04539bc', 1798236495423);
INSERT INTO meta_harness.holds VALUES ('f3cc93ab76179b2c', 'a89efd62e72488a850a2b870f279ab686f5d2cab6d8150a515e9572cf0d393c7', 1798236495423);
INSERT INTO meta_harness.holds VALUES ('f3cc93ab76179b2c', 'd801aa1fb7ddcc330a5e3173372ea6af4a3d08ec58074478e85aa5603e926658', 1798236495423);
INSERT INTO meta_harness.holds VALUES ('359da9611c79b16e', '0084639d475f84cb41aac9e24785771bb58ee85ff8050666cb5ac3867e3a2543', 1798236495430);
INSERT INTO meta_harness.holds VALUES ('359da9611c79b16e', '243618d525946ab5af7cd952ac80201be585bddffcca201c4a93bcd7ed7e382b', 1798236495430);
INSERT INTO meta_harness.holds VALUES ('359da9611c79b16e', '6b3933959c7c4dafa8448e847aed836ccb616f537cb843d36250c784c53a9e07', 1798236495430);
INSERT INTO meta_harness.holds VALUES ('359da9611c79b16e', 'c9e0d65905a05bf58e8ca16f188b43a5e5fb2c2a3080daca016f87ca4a285905', 1798236495481);
INSERT INTO meta_harness.holds VALUES ('359da9611c79b16e', 'b0c46a702c81a17839693a8e25f94329a2a607ad8bff43fbf4afd34b89602ce4', 1798236495500);
INSERT INTO meta_harness.holds VALUES ('f3cc93ab76179b2c', '08567fc329b6a197ff3d27f1a7c5023a479684d5a418d5d37927b5011e0017ed', 1798236495554);
INSERT INTO meta_harness.holds VALUES ('f3cc93ab76179b2c', '2081ce0f07fad39212201eeb0a4308b4afe4b6ec0dfb9926c3e3abcdb31f14f3', 1798236495554);
INSERT INTO meta_harness.holds VALUES ('f3cc93ab76179b2c', '632fa8f8f24646a16b801426c4d5c6de88a734e4860c0cffb28d59898541b3ce', 1798236495554);
INSERT INTO meta_harness.runs OVERRIDING SYSTEM VALUE VALUES (1, 'f3cc93ab76179b2c', 'steps', 'steps.ts', 'c7e29eb71cf859fc', NULL, NULL, NULL, 0, 0, 0, 0, 1798236495420);
INSERT INTO meta_harness.runs OVERRIDING SYSTEM VALUE VALUES (2, '359da9611c79b16e', 'graph', 'graph.ts', '17b04f202d42bd87', NULL, NULL, NULL, 0, 0, 0, 0, 1798236495429);
INSERT INTO meta_harness.schema_version VALUES (1);
SELECT pg_catalog.setval('meta_harness.branches_position_seq', 5, true);
SELECT pg_catalog.setval('meta_harness.pending_edits_position_seq', 1, false);
SELECT pg_catalog.setval('meta_harness.runs_position_seq', 2, true);
ALTER TABLE ONLY meta_harness.answers
    ADD CONSTRAINT answers_pkey PRIMARY KEY (scope, request_id);
ALTER TABLE ONLY meta_harness.blobs
    ADD CONSTRAINT blobs_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY meta_harness.branches
    ADD CONSTRAINT branches_id_key UNIQUE (id);
ALTER TABLE ONLY meta_harness.branches
    ADD CONSTRAINT branches_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY meta_harness.checkpoints
    ADD CONSTRAINT checkpoints_branch_id_step_key UNIQUE (branch_id, step);
ALTER TABLE ONLY meta_harness.checkpoints
    ADD CONSTRAINT checkpoints_pkey PRIMARY KEY (id);
ALTER TABLE ONLY meta_harness.children
    ADD CONSTRAINT children_pkey PRIMARY KEY (scope, key);
ALTER TABLE ONLY meta_harness.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (run_id, seq);
ALTER TABLE ONLY meta_harness.holds
    ADD CONSTRAINT holds_pkey PRIMARY KEY (run_id, hash);
ALTER TABLE ONLY meta_harness.items
    ADD CONSTRAINT items_pkey PRIMARY KEY (namespace, key);
ALTER TABLE ONLY meta_harness.pending_edits
    ADD CONSTRAINT pending_edits_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY meta_harness.pruned_runs
    ADD CONSTRAINT pruned_runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY meta_harness.reservations
    ADD CONSTRAINT reservations_pkey PRIMARY KEY (run_id, id);
ALTER TABLE ONLY meta_harness.runs
    ADD CONSTRAINT runs_id_key UNIQUE (id);
ALTER TABLE ONLY meta_harness.runs
    ADD CONSTRAINT runs_name_key UNIQUE (name);
ALTER TABLE ONLY meta_harness.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY meta_harness.waits
    ADD CONSTRAINT waits_pkey PRIMARY KEY (branch_id, group_index, line_id);
ALTER TABLE ONLY meta_harness.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (id);
CREATE INDEX branches_by_line ON meta_harness.branches USING btree (line_id, "position");
CREATE INDEX branches_by_run ON meta_harness.branches USING btree (run_id, "position");
CREATE INDEX branches_queued ON meta_harness.branches USING btree (queue_rank, "position") WHERE (queue_rank IS NOT NULL);
CREATE INDEX branches_queued_by_run ON meta_harness.branches USING btree (run_id, queue_rank, "position") WHERE (queue_rank IS NOT NULL);
CREATE INDEX branches_running ON meta_harness.branches USING btree (run_id) WHERE (status = 'running'::text);
CREATE INDEX branches_sleeping ON meta_harness.branches USING btree (wake_at) WHERE (wake_at IS NOT NULL);
CREATE INDEX children_by_line ON meta_harness.children USING btree (line_id);
CREATE INDEX events_by_branch ON meta_harness.events USING btree (branch_id, seq);
CREATE INDEX holds_by_hash ON meta_harness.holds USING btree (hash);
CREATE INDEX pending_edits_by_branch ON meta_harness.pending_edits USING btree (branch_id, "position");
CREATE INDEX waits_by_line ON meta_harness.waits USING btree (line_id);
