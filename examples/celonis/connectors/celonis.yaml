baseUrl: { env: CELONIS_URL }
auth: { type: bearer, token: { secret: CELONIS_TOKEN } }
pagination: { type: page, param: page, start: 0, sizeParam: pageSize, size: 500, totalPath: total }
